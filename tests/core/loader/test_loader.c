/* The loader: which plugins it lists, what it refuses and why, and what it leaves alone. */
#include "base/error.h"
#include "base/text.h"
#include "loader/loader.h"
#include "loader/plugins.h"

#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

static const ferry_services services = {.size = sizeof services, .error = error_set};
static const logger quiet = {FERRY_LOG_ERROR, -1};
static settings *all;
static plugin_list *plugins;

static int free_list(void **state)
{
    (void)state;
    plugin_list_free(plugins);
    settings_free(all);
    plugins = NULL;
    all = NULL;
    return 0;
}

static ferry_status create(const char *backend)
{
    char lines[1024];
    snprintf(lines, sizeof lines,
             "plugin_path = /no/such/folder:" FOLDER "\ndefault_transports = absent,second\n"
             "default_devices = whole\nbackend = %s",
             backend);
    free_list(NULL);
    assert_int_equal(settings_load(lines, &all), FERRY_OK);
    const ferry_status status = plugin_list_create(all, &quiet, &services, &plugins);
    assert_non_null(plugins);
    return status;
}

static const plugin *first_for_host(void)
{
    const plugin *found = NULL;
    assert_int_equal(plugin_list_get(plugins, PLUGINS_FOR_HOST, 0, &found), FERRY_OK);
    return found;
}

static void assert_holds(const char *whole, const char *part)
{
    if (!strstr(whole, part))
        fail_msg("\"%s\" is not in \"%s\"", part, whole);
}

static void assert_refused(const char *backend, const char *reason)
{
    assert_int_equal(create(backend), FERRY_ERR_PLUGIN);
    assert_holds(ferry_last_error(), reason);
}

/* The roles are parted by '|', and a default is followed by '?'. */
static void assert_lineup(const char *backend, const char *expected)
{
    assert_int_equal(create(backend), FERRY_OK);
    char bytes[256];
    text names = text_in(bytes, sizeof bytes);
    for (plugin_role role = PLUGINS_FOR_HOST; role <= PLUGINS_FOR_BOOT; role++) {
        for (size_t i = 0; i < plugin_list_count(plugins, role); i++)
            text_add(&names, "%s%s ", plugin_list_name(plugins, role, i),
                     plugin_list_is_named(plugins, role, i) ? "" : "?");
        text_add(&names, "|");
    }
    assert_string_equal(bytes, expected);
}

/* It runs first, while nothing is loaded. */
static void defaults_load_only_when_needed(void **state)
{
    (void)state;
    const plugin *found = NULL;
    assert_int_equal(create(""), FERRY_OK);
    plugin_list_warn_unknown(plugins);
    assert_null(dlopen(FOLDER "/libferry-second.so", RTLD_NOW | RTLD_NOLOAD));
    assert_int_equal(plugin_list_get(plugins, PLUGINS_FOR_HOST, 0, &found), FERRY_ERR_PLUGIN);
    assert_holds(ferry_last_error(), "libferry-absent.so was not found");
    assert_int_equal(plugin_list_get(plugins, PLUGINS_FOR_HOST, 1, &found), FERRY_OK);
    assert_string_equal(found->slots.name, "second");
    assert_int_equal(plugin_list_get(plugins, PLUGINS_FOR_DEVICE, 0, &found), FERRY_ERR_PLUGIN);
    assert_holds(ferry_last_error(), "a transport plugin cannot be a default device plugin");

    assert_int_equal(create("\n[older]\nrail = 2\n[newer]\ntimeout = 1s"), FERRY_OK);
    plugin_list_warn_unknown(plugins);
    assert_null(dlopen(FOLDER "/libferry-older.so", RTLD_NOW | RTLD_NOLOAD));
    assert_non_null(dlopen(FOLDER "/libferry-newer.so", RTLD_NOW | RTLD_NOLOAD));
    free_list(NULL);
    assert_non_null(dlopen(FOLDER "/libferry-second.so", RTLD_NOW | RTLD_NOLOAD));
    assert_null(dlsym(RTLD_DEFAULT, "ferry_plugin"));
}

static void kinds_left_out_keep_their_defaults(void **state)
{
    (void)state;
    assert_lineup("", "absent? second? |whole? ||");
    assert_lineup("whole,whole", "whole |whole? ||");
    assert_lineup("offload", "offload absent? second? |whole? ||");
    assert_lineup("device", "absent? second? |device ||");
    assert_lineup("whole,offload,second,booter,device", "whole offload second |device |booter |");
    assert_refused("whole,offload", "list it before whole");
}

static void tables_of_other_sizes_are_accepted(void **state)
{
    (void)state;
    assert_int_equal(create("older"), FERRY_OK);
    assert_non_null(first_for_host()->slots.progress);
    assert_null(first_for_host()->slots.put);
    assert_int_equal(create("newer"), FERRY_OK);
    assert_string_equal(first_for_host()->path, FOLDER "/libferry-newer.so");
    assert_int_equal(first_for_host()->slots.size, sizeof(ferry_plugin_descriptor));
}

static void faults_are_refused_with_path_and_reason(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"future", "ABI version 7, and this Ferry has version 1"},
        {"no_symbol", "does not export the symbol ferry_plugin"},
        {"orphan", "libunreachable.so"},
        {"sizeless", "its size as 0"},
        {"nameless", "needs a name"},
        {"kindless", "its kind"},
        {"no_cancel", "lacks required slots: cancel"},
        {"no_abort", "lacks required slots: abort"},
        {"half_windows", "slots: window_create, window_free, get, flush"},
        {"bad_default", "rail has the default \"many\""},
        {"unavailable", "there is no card on rail 1"},
        {"mute", "available() returned FERRY_ERR_TRANSPORT"},
        {"astray", "it needs " FOLDER "/nowhere.so"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_refused(cases[i][0], cases[i][1]);
        assert_holds(ferry_last_error(), FOLDER "/libferry-");
    }
    assert_refused("whole,absent,future", "libferry-absent.so was not found in /no/such/folder");
    assert_refused("absent", "plugins there: astray, bad_default");
    assert_int_equal(plugin_list_count(plugins, PLUGINS_FOR_HOST), 1);
}

static void copy_start(const char *to, const char *from, size_t bytes)
{
    char content[4096];
    FILE *source = fopen(from, "r"), *copy = fopen(to, "w");
    assert_int_equal(fwrite(content, 1, fread(content, 1, bytes, source), copy), bytes);
    fclose(source);
    fclose(copy);
}

static void files_that_are_no_library_are_refused(void **state)
{
    (void)state;
    char scratch[] = "/tmp/ferry-loader-XXXXXX";
    assert_int_equal(chdir(mkdtemp(scratch)), 0);
    copy_start("short", FOLDER "/libferry-whole.so", 4096);
    copy_start("words", "/proc/self/status", 200);
    assert_int_equal(mkfifo("pipe", 0600), 0);
    assert_refused("./short", "plugin ./short: the file is cut short");
    assert_refused("./words", "not a shared library");
    assert_refused("./pipe", "not a shared library");
    assert_refused("./", "not a shared library");
    assert_refused("./none", "plugin ./none: it was not found");
    assert_false(unlink("short") || unlink("words") || unlink("pipe") || rmdir(scratch));
}

static void the_current_directory_is_searched_only_if_asked(void **state)
{
    (void)state;
    assert_int_equal(chdir(FOLDER), 0);
    assert_refused("whole\nplugin_path =", "was not found");
    assert_refused("whole\nplugin_path = :/no/such/folder::", "was not found");
    assert_refused("libferry-whole.so", "such as ./libferry-whole.so");
    assert_int_equal(create("whole\nplugin_path = ."), FERRY_OK);
    assert_int_equal(create("./libferry-whole.so\nwhole.rail = 4"), FERRY_OK);
    assert_int_equal(first_for_host()->settings->values[0].number, 4);
}

static void a_redirect_keeps_name_and_settings(void **state)
{
    (void)state;
    assert_int_equal(create("front\nfront.rail = 2"), FERRY_OK);
    const plugin *found = first_for_host();
    assert_string_equal(found->slots.name, "front");
    assert_string_equal(found->path, FOLDER "/libferry-front-back.so");
    assert_non_null(found->slots.isend);
    assert_int_equal(found->settings->values[0].number, 2);
    assert_refused("front\nfront.rail = 0", "no build suits rail 0");
    assert_int_equal(create("front\nfront.rail = x"), FERRY_ERR_CONFIG);
    assert_holds(ferry_last_error(), "front.rail cannot be \"x\"");
}

static void *load_meddler(void *loaded)
{
    settings *own = NULL;
    plugin_list *list = NULL;
    stack_t before, after;
    sigset_t blocked;
    sigaltstack(NULL, &before);
    const bool created = settings_load("backend = " FOLDER "/libferry-meddler.so", &own) == 0 &&
                         plugin_list_create(own, &quiet, &services, &list) == FERRY_OK;
    sigaltstack(NULL, &after);
    pthread_sigmask(SIG_SETMASK, NULL, &blocked);
    *(bool *)loaded = created && after.ss_sp == before.ss_sp && !sigismember(&blocked, SIGUSR1);
    plugin_list_free(list);
    settings_free(own);
    return NULL;
}

static void on_signal(int number)
{
    _exit(number);
}

static void signals_stay_as_they_were(void **state)
{
    (void)state;
    signal(SIGHUP, on_signal);
    signal(SIGUSR2, SIG_DFL);
    pthread_t threads[4];
    bool untouched[4] = {false};
    for (int i = 0; i < 4; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, load_meddler, &untouched[i]), 0);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    assert_true(untouched[0] && untouched[1] && untouched[2] && untouched[3]);
    assert_true(signal(SIGHUP, SIG_DFL) == on_signal);
    assert_true(signal(SIGUSR2, SIG_DFL) == SIG_DFL);
}

/* These two do what another thread of the program may do while a plugin loads. */
static void the_programs_own_new_handler_stays(void **state)
{
    (void)state;
    signals_save();
    signal(SIGUSR1, on_signal);
    signals_restore();
    assert_true(signal(SIGUSR1, SIG_DFL) == on_signal);
}

static void a_child_forked_during_a_load_can_load(void **state)
{
    (void)state;
    signals_save();
    const pid_t child = fork();
    if (child == 0) {
        alarm(20);
        _exit(create("whole"));
    }
    signals_restore();
    int ending = -1;
    assert_int_equal(waitpid(child, &ending, 0), child);
    assert_int_equal(ending, 0);
}

static void describe(const ferry_plugin_info *info, void *lines)
{
    text_add(lines, "[%s %s %s %.12s]", info->name, info->path ? "found" : "-",
             info->kind ? info->kind : "-", info->problem ? info->problem : "-");
}

static void every_plugin_is_visited_once(void **state)
{
    (void)state;
    char bytes[4096];
    text lines = text_in(bytes, sizeof bytes);
    assert_int_equal(create("offload"), FERRY_OK);
    assert_int_equal(plugin_list_visit(plugins, describe, &lines), FERRY_OK);
    assert_ptr_equal(strstr(bytes, "[offload found offload -][absent - - libferry-abs]"), bytes);
    assert_null(strstr(bytes + 1, "[offload "));
    assert_holds(bytes, "[unavailable found transport there is no ]");
    assert_holds(bytes, "[future found - it was built]");
    assert_holds(bytes, "[booter found boot -]");
    assert_null(strstr(bytes, "front-back"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(defaults_load_only_when_needed),
        cmocka_unit_test(signals_stay_as_they_were),
        cmocka_unit_test(the_programs_own_new_handler_stays),
        cmocka_unit_test(a_child_forked_during_a_load_can_load),
        cmocka_unit_test(kinds_left_out_keep_their_defaults),
        cmocka_unit_test(tables_of_other_sizes_are_accepted),
        cmocka_unit_test(faults_are_refused_with_path_and_reason),
        cmocka_unit_test(files_that_are_no_library_are_refused),
        cmocka_unit_test(the_current_directory_is_searched_only_if_asked),
        cmocka_unit_test(a_redirect_keeps_name_and_settings),
        cmocka_unit_test(every_plugin_is_visited_once)};
    return cmocka_run_group_tests(tests, NULL, free_list);
}
