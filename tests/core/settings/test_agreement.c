/* Gives one rank another value of each setting in turn. Either all ranks refuse to start and name
 * the setting, or a program that uses a little of everything works. */
#include "../limits/tour.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

typedef struct {
    int rank;
    const char *settings;
    bool started;
    ferry_status status;
    char text[1024];
    pthread_t thread;
} member;

static char refused[8192], tolerated[8192];

static void *take_part(void *argument)
{
    member *const self = argument;
    const ferry_options options = {.size = sizeof options,
                                   .settings = self->settings,
                                   .group = "job",
                                   .rank = self->rank,
                                   .ranks = TOUR_RANKS};
    ferry_comm *world;
    self->status = ferry_init(&options, &world);
    self->started = self->status == FERRY_OK;
    if (self->started)
        self->status = tour(world);
    snprintf(self->text, sizeof self->text, "%s", ferry_last_error());
    ferry_finalize(world);
    return NULL;
}

static void try_value(const char *name, int length, const char *value)
{
    char line[256];
    member members[TOUR_RANKS];
    snprintf(line, sizeof line, "%s = %.*s", name, length, value);
    for (int rank = 0; rank < TOUR_RANKS; rank++) {
        members[rank] = (member){.rank = rank, .settings = rank == 1 ? line : ""};
        pthread_create(&members[rank].thread, NULL, take_part, &members[rank]);
    }
    for (int rank = 0; rank < TOUR_RANKS; rank++)
        pthread_join(members[rank].thread, NULL);
    for (const member *each = members; each < members + TOUR_RANKS; each++) {
        const bool named = each->status == FERRY_ERR_MISMATCH && strstr(each->text, name);
        if (members->started ? each->status != FERRY_OK : each->started || !named)
            fail_msg("with %s on rank 1, rank %d says: %s", line, each->rank, each->text);
    }
    char *const list = members->started ? tolerated : refused;
    snprintf(list + strlen(list), sizeof refused - strlen(list), " %s ", name);
}

static void vary(const ferry_setting_info *setting, void *unused)
{
    (void)unused;
    const char *const name = setting->name, *const type = setting->type;
    if (strcmp(type, "switch") == 0) {
        try_value(name, 3, strcmp(setting->value, "on") == 0 ? "off" : "on");
    } else if (strcmp(type, "choice") == 0) {
        const char *const last = strrchr(setting->choices, '|') + 1;
        const char *const other = strcmp(last, setting->value) != 0 ? last : setting->choices;
        try_value(name, (int)strcspn(other, "|"), other);
    } else if (strcmp(type, "bytes") == 0) {
        try_value(name, 3, "192");
    } else if (strcmp(type, "duration") == 0) {
        try_value(name, 3, "77s");
    } else if (strcmp(type, "integer") == 0 || strcmp(type, "real") == 0) {
        try_value(name, 1, "7");
    } else if (strcmp(name, "backend") == 0 || strncmp(name, "default_", 8) == 0) {
        try_value(name, 12, "socket,inmem");
    }
}

static void a_setting_is_compared_or_may_differ(void **state)
{
    (void)state;
    assert_int_equal(ferry_list_settings(NULL, vary, NULL), FERRY_OK);
    static const char *const must_agree[] = {
        " backend ", " default_transports ", " default_devices ",  " check ", " reproducible ",
        " levels ",  " algorithm.bcast ",    " algorithm.segment "};
    for (size_t i = 0; i < sizeof must_agree / sizeof *must_agree; i++)
        assert_non_null(strstr(refused, must_agree[i]));
    assert_non_null(strstr(tolerated, " timeout "));
    assert_non_null(strstr(tolerated, " progress "));
    if (strcmp(getenv("FERRY_BACKEND"), "inmem") == 0)
        assert_non_null(strstr(refused, " inmem.single_copy "));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_setting_is_compared_or_may_differ)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
