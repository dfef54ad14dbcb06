/* Settings and plugins as a program sees them: in the two lists, and in ferry_init(). */
#include <ferry/ferry.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#define PLUGIN(name) FOLDER "/libferry-" name ".so"
#define OPTIONS(lines) (&(ferry_options){.size = sizeof(ferry_options), .settings = (lines)})

static char seen[65536];

static void note_plugin(const ferry_plugin_info *plugin, void *arg)
{
    (void)arg;
    snprintf(seen + strlen(seen), sizeof seen - strlen(seen), "%s: %s\n", plugin->name,
             plugin->problem ? plugin->problem : "fine");
}

static void note_setting(const ferry_setting_info *setting, void *arg)
{
    (void)arg;
    snprintf(seen + strlen(seen), sizeof seen - strlen(seen), "%s=%s from %s (%s)\n", setting->name,
             setting->value, setting->origin, setting->choices ? setting->choices : setting->type);
}

static void a_broken_plugin_is_part_of_the_list(void **state)
{
    (void)state;
    const ferry_options *options = OPTIONS("backend = " PLUGIN("unavailable") "," PLUGIN("whole"));
    assert_int_equal(ferry_list_plugins(options, note_plugin, NULL), FERRY_OK);
    assert_non_null(strstr(seen, "unavailable.so: there is no card on rail 1\n"));
    assert_non_null(strstr(seen, "whole.so: fine\n"));
    assert_int_equal(ferry_list_settings(options, note_setting, NULL), FERRY_OK);
    assert_non_null(strstr(seen, "unavailable.rail=1 from default (integer)\n"));
    assert_int_equal(ferry_list_plugins(NULL, NULL, NULL), FERRY_ERR_ARGUMENT);
    assert_int_equal(ferry_list_settings(NULL, NULL, NULL), FERRY_ERR_ARGUMENT);
}

static void a_bad_setting_is_reported_after_the_list(void **state)
{
    (void)state;
    assert_int_equal(
        ferry_list_settings(OPTIONS("timeout = soon\nprogress = Thread"), note_setting, NULL),
        FERRY_ERR_CONFIG);
    assert_non_null(strstr(ferry_last_error(), "timeout cannot be \"soon\""));
    assert_non_null(strstr(seen, "progress=thread from options (caller|thread)\n"));
}

/* A missing plugin is an error for one rank too, which would need none. */
static void nothing_falls_back_in_silence(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"backend = absent", "libferry-absent.so"},
        {"backend = " PLUGIN("unavailable"), "no card"},
        {"backend = " PLUGIN("whole") "," PLUGIN("offload"), "after the last transport"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        ferry_comm *world = NULL;
        assert_int_equal(ferry_init(OPTIONS(cases[i][0]), &world), FERRY_ERR_PLUGIN);
        assert_non_null(strstr(ferry_last_error(), cases[i][1]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_broken_plugin_is_part_of_the_list),
                                       cmocka_unit_test(a_bad_setting_is_reported_after_the_list),
                                       cmocka_unit_test(nothing_falls_back_in_silence)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
