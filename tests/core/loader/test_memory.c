/* Fails each allocation of the settings and the loader in turn. LeakSanitizer finds what is lost.
 */
#include "base/error.h"
#include "loader/plugins.h"

#include <setjmp.h>
#include <stdlib.h>

#include <cmocka.h>

void *__real_malloc(size_t bytes);
void *__real_calloc(size_t count, size_t size);

static int until_failure = -1;

void *__wrap_malloc(size_t bytes)
{
    return until_failure-- == 0 ? NULL : __real_malloc(bytes);
}

void *__wrap_calloc(size_t count, size_t size)
{
    return until_failure-- == 0 ? NULL : __real_calloc(count, size);
}

static ferry_status load_plugins(settings *all)
{
    static const ferry_services services = {.size = sizeof services, .error = error_set};
    static const logger log = {FERRY_LOG_ERROR, -1};
    plugin_list *plugins = NULL;
    const plugin *found = NULL;
    TRY(plugin_list_create(all, &log, &services, &plugins));
    const ferry_status status = plugin_list_get(plugins, PLUGINS_FOR_HOST, 1, &found);
    if (status == FERRY_OK)
        assert_int_equal(found->settings->values[0].number, 5);
    plugin_list_free(plugins);
    return status;
}

static ferry_status load(void)
{
    settings *all = NULL;
    TRY(settings_load("plugin_path = " FOLDER "\nbackend = offload\ndefault_transports = whole",
                      &all));
    const ferry_status status = load_plugins(all);
    settings_free(all);
    return status;
}

static void every_failure_is_reported(void **state)
{
    (void)state;
    setenv("FERRY_CONFIG", "/dev/null", 1);
    setenv("FERRY_WHOLE_RAIL", "5", 1);
    for (int allowed = 0;; allowed++) {
        until_failure = allowed;
        const ferry_status status = load();
        const bool struck = until_failure < 0;
        until_failure = -1;
        assert_int_equal(status, struck ? FERRY_ERR_RESOURCE : FERRY_OK);
        if (!struck) {
            assert_true(allowed > SETTING_COUNT);
            return;
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_failure_is_reported)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
