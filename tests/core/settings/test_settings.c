/* Settings: values, the file format, the order of the sources, and warnings. */
#include "base/clock.h"
#include "settings/settings.h"

#include <locale.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

enum { SIZE, COUNT, RATIO, MODE, WORDS, PAUSE, FLAG, DECLARED };

static const ferry_setting declarations[DECLARED] = {
    [SIZE] = {.name = "eager_size", .default_value = "1K", .type = FERRY_SETTING_BYTES},
    [COUNT] = {.name = "count", .default_value = "3", .type = FERRY_SETTING_INTEGER},
    [RATIO] = {.name = "ratio", .default_value = "0.5", .type = FERRY_SETTING_REAL},
    [MODE] = {.name = "mode",
              .default_value = "auto",
              .choices = "auto|on|off|two_step",
              .type = FERRY_SETTING_CHOICE},
    [WORDS] = {.name = "words", .default_value = "plain"},
    [PAUSE] = {.name = "pause", .default_value = "1s", .type = FERRY_SETTING_DURATION},
    [FLAG] = {.name = "flag", .default_value = "off", .type = FERRY_SETTING_SWITCH}};

static char home[] = "/tmp/ferry-settings-XXXXXX";
static char named_path[64], user_path[64];
static settings *all;
static const ferry_value *core, *net;

/* Loads the settings, and declares the section [net]. */
static ferry_status load(const char *overrides)
{
    settings_free(all);
    const ferry_status status = settings_load(overrides, &all);
    assert_non_null(all);
    core = settings_core(all)->values;
    if (status != FERRY_OK)
        return status;
    const settings_section *section = NULL;
    const ferry_status declared = settings_declare(all, "net", declarations, DECLARED, &section);
    net = section->values;
    return declared;
}

static ferry_status load_value(int setting, const char *value)
{
    char line[256];
    snprintf(line, sizeof line, "net.%s = %s", declarations[setting].name, value);
    return load(line);
}

static void write_file(const char *path, const char *content, size_t bytes)
{
    FILE *file = fopen(path, "w");
    assert_int_equal(fwrite(content, 1, bytes, file), bytes);
    fclose(file);
}

static ferry_status load_file(const char *content)
{
    write_file(named_path, content, strlen(content));
    setenv("FERRY_CONFIG", named_path, 1);
    return load(NULL);
}

static void assert_holds(const char *whole, const char *part)
{
    if (!strstr(whole, part))
        fail_msg("\"%s\" is not in \"%s\"", part, whole);
}

static void assert_refused(ferry_status status, const char *reason)
{
    assert_int_equal(status, FERRY_ERR_CONFIG);
    assert_holds(ferry_last_error(), reason);
}

static void defaults_apply(void **state)
{
    (void)state;
    assert_int_equal(load(NULL), FERRY_OK);
    assert_string_equal(core[SETTING_BACKEND].text, "");
    assert_int_equal(core[SETTING_TIMEOUT].number, 0);
    assert_int_equal(core[SETTING_LOG].number, FERRY_LOG_WARNING);
    assert_int_equal(core[SETTING_LEVELS].number, 1);
    assert_int_equal(core[SETTING_SPIN].number, 20 * MICROSECOND);
    assert_int_equal(net[SIZE].number, 1024);
}

static void values_are_read_in_every_spelling(void **state)
{
    (void)state;
    static const struct {
        int setting;
        const char *written, *usual;
        int64_t number;
    } cases[] = {{SIZE, "65536", "64K", 65536},
                 {SIZE, "64k", "64K", 65536},
                 {SIZE, "64 KiB", "64K", 65536},
                 {SIZE, "1.5MB", "1536K", 1572864},
                 {SIZE, "8G", "8G", INT64_C(8589934592)},
                 {SIZE, "100 bytes", "100", 100},
                 {SIZE, "0", "0", 0},
                 {SIZE, "", "1K", 1024},
                 {COUNT, "010", "10", 10},
                 {COUNT, "4611686018427387903", "4611686018427387903", (INT64_C(1) << 62) - 1},
                 {PAUSE, "30 Seconds", "30s", 30 * SECOND},
                 {PAUSE, "0.3s", "300ms", 300 * MILLISECOND},
                 {PAUSE, ".5m", "30s", 30 * SECOND},
                 {PAUSE, "90min", "90min", 5400 * SECOND},
                 {PAUSE, "2h", "2h", 7200 * SECOND},
                 {PAUSE, "20\xc2\xb5s", "20us", 20000},
                 {PAUSE, "7ns", "7ns", 7},
                 {PAUSE, "OFF", "off", 0},
                 {PAUSE, "0", "off", 0},
                 {PAUSE, "0s", "off", 0},
                 {FLAG, "Yes", "on", 1},
                 {FLAG, "TRUE", "on", 1},
                 {FLAG, "1", "on", 1},
                 {FLAG, "no", "off", 0},
                 {MODE, "true", "on", 1},
                 {MODE, "0", "off", 2},
                 {MODE, "Two-Step", "two_step", 3},
                 {WORDS, "Keep/Case#1 # remark", "Keep/Case#1", 0},
                 {WORDS, "' a # b ' ; remark", " a # b ", 0},
                 {WORDS, "a=b", "a=b", 0}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_int_equal(load_value(cases[i].setting, cases[i].written), FERRY_OK);
        assert_string_equal(net[cases[i].setting].text, cases[i].usual);
        assert_int_equal(net[cases[i].setting].number, cases[i].number);
    }
    assert_int_equal(load_value(RATIO, "2.5e-1"), FERRY_OK);
    assert_true(net[RATIO].real == 0.25);
}

static void bad_values_are_refused_and_leave_the_default(void **state)
{
    (void)state;
    static const struct {
        int setting;
        const char *written, *cure;
    } cases[] = {{SIZE, "-1", "64K"},       {SIZE, "1.000", "64K"},
                 {SIZE, "1,000", "64K"},    {SIZE, "0x10", "64K"},
                 {SIZE, "64Q", "64K"},      {SIZE, "9999999T", "up to"},
                 {COUNT, "2K", "whole"},    {COUNT, "99999999999999999999", "up to"},
                 {PAUSE, "30", "its unit"}, {PAUSE, "1,5s", "1.5min"},
                 {PAUSE, "1e-12s", "unit"}, {PAUSE, "1e400h", "up to"},
                 {PAUSE, "on", "its unit"}, {PAUSE, "infs", "unit"},
                 {RATIO, "nan", "number"},  {RATIO, "1e999", "number"},
                 {RATIO, "-0.5", "number"}, {RATIO, "1 2", "number"},
                 {FLAG, "2", "off or on"},  {MODE, "au", "auto, on, off or two_step"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const int setting = cases[i].setting;
        assert_refused(load_value(setting, cases[i].written), cases[i].cure);
        assert_holds(ferry_last_error(), cases[i].written);
        assert_string_equal(net[setting].text, declarations[setting].default_value);
    }
}

static void numbers_ignore_the_locale(void **state)
{
    (void)state;
    setenv("LOCPATH", LOCALE_FOLDER, 1);
    if (!setlocale(LC_NUMERIC, "comma"))
        fail_msg("localedef did not make a locale in %s", LOCALE_FOLDER);
    assert_string_equal(localeconv()->decimal_point, ",");
    const ferry_status status = load("timeout = 1.5s\nnet.ratio = 0.25");
    setlocale(LC_ALL, "C");
    assert_int_equal(status, FERRY_OK);
    assert_int_equal(core[SETTING_TIMEOUT].number, 1500 * MILLISECOND);
    assert_true(net[RATIO].real == 0.25);
}

static void untidy_files_read_as_the_clean_one(void **state)
{
    (void)state;
    static const char *const files[] = {
        "backend = inmem,ucx\ntimeout = 30s\n[net]\neager_size = 64K\n",
        "\xef\xbb\xbf"
        "backend = inmem,ucx\r\ntimeout = 30s\r\n\r\n[net]\r\neager_size = 64K",
        "backend=inmem,ucx\rtimeout=30s\r[net]\reager_size=64K\r",
        "BACKEND = InMem, UCX,\n\tTimeout\t=\t30 S \n [ NET ] \nEager-Size = 64 kib\n",
        "# a = b\n; c\nbackend = \"inmem ucx\" # d\ntimeout = '30s'\n[net] ; e\n"
        "eager_size = 64K\t; f = g\n",
        "net.eager_size =\xc2\xa0\xe2\x80\x9c"
        "64K\xe2\x80\x9d\n[ferry]\nbackend = inmem , ucx\n[]\nFERRY_TIMEOUT=30s\n"};
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        assert_int_equal(load_file(files[i]), FERRY_OK);
        assert_string_equal(core[SETTING_BACKEND].text, "inmem,ucx");
        assert_int_equal(core[SETTING_TIMEOUT].number, 30 * SECOND);
        assert_int_equal(net[SIZE].number, 65536);
    }
}

static void errors_give_file_and_line(void **state)
{
    (void)state;
    assert_refused(load_file("\r\n# a\r\ntimeout = soon\r\nlog = debug"),
                   "named.conf:3: timeout cannot be \"soon\"");
    assert_int_equal(core[SETTING_LOG].number, FERRY_LOG_DEBUG);
    assert_refused(load_file("\ntimeout: 30s"), "named.conf:2: cannot read \"timeout: 30s\"");
    assert_refused(load_file("[net\n"), "named.conf:1");
    assert_refused(load_file("host = \"a\n"), "close the quotes");
    assert_refused(load_file("backend = \"a\", \"b\"\n"), "round the whole value");
    assert_refused(load_file("check = maybe\ncheck = on"), "named.conf:1");

    write_file(named_path, "\xff\xfel\0o\0g\0", 8);
    assert_refused(load(NULL), "UTF-16");
    setenv("FERRY_CONFIG", home, 1);
    assert_refused(load(NULL), "directory");
    setenv("FERRY_CONFIG", "/no/such.conf", 1);
    assert_refused(load("log = info"), "/no/such.conf, which FERRY_CONFIG names");
    assert_int_equal(core[SETTING_LOG].number, FERRY_LOG_INFO);
    unsetenv("FERRY_CONFIG");

    assert_refused(load("log = info\ncheck = 7"), "options:2");
    setenv("FERRY_NET_COUNT", "many", 1);
    assert_refused(load(NULL), "FERRY_NET_COUNT cannot be \"many\"");
    const settings_section *again = NULL;
    assert_refused(settings_declare(all, "net", declarations, DECLARED, &again), "many");
    assert_ptr_equal(again->values, net);
}

static void keep_count(const ferry_setting_info *setting, void *line)
{
    if (strcmp(setting->name, "net.count") == 0)
        snprintf(line, 256, "%s %s=%s (%s) from %s", setting->type, setting->variable,
                 setting->value, setting->default_value, setting->origin);
}

static void assert_count(const char *overrides, const char *value, const char *origin)
{
    char line[256] = "";
    assert_int_equal(load(overrides), FERRY_OK);
    settings_visit(all, keep_count, line);
    assert_holds(line, value);
    assert_holds(line, origin);
}

static void later_sources_win(void **state)
{
    (void)state;
    assert_count(NULL, "integer FERRY_NET_COUNT=3 (3)", "from default");
    write_file(user_path, "[net]\ncount = 4", 15);
    assert_count(NULL, "=4 ", "/.config/ferry/ferry.conf:2");
    setenv("XDG_CONFIG_HOME", "/no/such/folder", 1);
    assert_count(NULL, "=3 ", "from default");
    setenv("XDG_CONFIG_HOME", "", 1);
    assert_count(NULL, "=4 ", "ferry.conf:2");
    assert_int_equal(load_file("net.count = 9\nnet.count = 5"), FERRY_OK);
    assert_count(NULL, "=5 ", "named.conf:2");
    setenv("FERRY_NET_COUNT", "", 1);
    assert_count(NULL, "=5 ", "named.conf:2");
    setenv("FERRY_NET_COUNT", " \"6\"\r", 1);
    assert_count(NULL, "=6 ", "from FERRY_NET_COUNT");
    assert_count("[net]\ncount = 7", "=7 ", "from options");
    assert_count("[net]\ncount =", "=3 ", "from options");
}

static void paths_are_tidied(void **state)
{
    (void)state;
    setenv("HOME", "/home/Me", 1);
    assert_int_equal(load("plugin_path = :~/a b::/C:~x:\nbackend = A, ~/My Lib.so\ntrace = ~"),
                     FERRY_OK);
    assert_string_equal(core[SETTING_PLUGIN_PATH].text, "/home/Me/a b:/C:~x");
    assert_string_equal(core[SETTING_BACKEND].text, "a,/home/Me/My Lib.so");
    assert_string_equal(core[SETTING_TRACE].text, "/home/Me");
    assert_int_equal(load("trace = off"), FERRY_OK);
    assert_string_equal(core[SETTING_TRACE].text, "");
}

static bool is_plugin(const char *name, void *arg)
{
    (void)arg;
    return strcmp(name, "net") == 0 || strcmp(name, "not_loaded") == 0;
}

static const char *warnings(const char *overrides)
{
    static char written[1024];
    assert_int_equal(load(overrides), FERRY_OK);
    FILE *file = tmpfile();
    const int saved = dup(STDERR_FILENO);
    dup2(fileno(file), STDERR_FILENO);
    settings_warn_unknown(all, &(logger){FERRY_LOG_WARNING, -1}, is_plugin, NULL);
    dup2(saved, STDERR_FILENO);
    close(saved);
    rewind(file);
    written[fread(written, 1, sizeof written - 1, file)] = '\0';
    fclose(file);
    return written;
}

static void unknown_names_draw_the_nearest(void **state)
{
    (void)state;
    assert_string_equal(warnings("timeuot = 1s"), "ferry warning: options:1: timeuot is no setting "
                                                  "and is ignored; the nearest is timeout\n");
    assert_holds(warnings("[net]\neagre_size = 1"), "nearest is net.eager_size");
    assert_holds(warnings("eager_size = 1"), "nearest is net.eager_size");
    assert_holds(warnings("[net]\nreproducible = on"), "nearest is reproducible");
    assert_holds(warnings("[not_loaded]\ntimeout = 1s"), "nearest is timeout");
    assert_true(settings_may_have_strayed(all, "not-loaded"));
    assert_false(settings_may_have_strayed(all, "not"));
    assert_string_equal(warnings("not_loaded.timeout = 1s"), "");
    assert_holds(warnings("rank = 1"), "rank is no setting");

    static const char *const others[] = {
        "FERRY_RANK",  "FERRY_SIZE",   "FERRY_LOCAL_RANK", "FERRY_RENDEZVOUS",
        "FERRY_RUN_A", "FERRY_TEST_B", "FERRY_WITH_MPI",   "FERRY_NOT_LOADED_X",
        "FERRY_RUN",   "FERRY_MPIRUN", "FERRY_APPNUM",     "FERRY_FC"};
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        setenv(others[i], "1", 1);
    setenv("FERRY_CONFIG", "/dev/null", 1);
    assert_string_equal(warnings("log = info\n[not-loaded]\nanything = 1"), "");
    setenv("FERRY_BACKEDN", "ucx", 1);
    assert_holds(warnings(NULL), "nearest is FERRY_BACKEND");
}

static void sections_of_one_name_keep_their_own_tables(void **state)
{
    (void)state;
    assert_int_equal(load("net.count = 8"), FERRY_OK);
    const settings_section *other = NULL;
    assert_int_equal(settings_declare(all, "net", &declarations[COUNT], 1, &other), FERRY_OK);
    assert_int_equal(other->values[0].number, 8);
    assert_int_equal(net[SIZE].number, 1024);
}

static int start_afresh(void **state)
{
    (void)state;
    unlink(user_path);
    unlink(named_path);
    return clearenv() || setenv("HOME", home, 1);
}

int main(void)
{
#define TEST(function) cmocka_unit_test_setup(function, start_afresh)
    const struct CMUnitTest tests[] = {TEST(defaults_apply),
                                       TEST(values_are_read_in_every_spelling),
                                       TEST(bad_values_are_refused_and_leave_the_default),
                                       TEST(numbers_ignore_the_locale),
                                       TEST(untidy_files_read_as_the_clean_one),
                                       TEST(errors_give_file_and_line),
                                       TEST(later_sources_win),
                                       TEST(paths_are_tidied),
                                       TEST(unknown_names_draw_the_nearest),
                                       TEST(sections_of_one_name_keep_their_own_tables)};
    if (!mkdtemp(home) || chdir(home) || mkdir(".config", 0700) || mkdir(".config/ferry", 0700))
        return 1;
    snprintf(named_path, sizeof named_path, "%s/named.conf", home);
    snprintf(user_path, sizeof user_path, "%s/.config/ferry/ferry.conf", home);
    const int failed = cmocka_run_group_tests(tests, NULL, NULL);
    settings_free(all);
    return start_afresh(NULL) || rmdir(".config/ferry") || rmdir(".config") || rmdir(home) ||
           failed;
}
