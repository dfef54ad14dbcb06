/* Gives one rank another value of each setting in turn. Either all ranks refuse to start and name
 * the setting, or a program that uses a little of everything works. */
#include "../limits/tour.h"
#include "harness.h"

#include <stdio.h>
#include <stdlib.h>

static char refused[8192], tolerated[8192];

static struct {
    char line[256]; /* of rank 1's settings */
    const char *name;
    bool started[TOUR_RANKS];
} trial;

static void take_part(int rank)
{
    const ferry_options options = job_options(rank == 1 ? trial.line : NULL);
    ferry_comm *world;
    const ferry_status status = ferry_init(&options, &world);
    trial.started[rank] = status == FERRY_OK;
    if (status == FERRY_OK ? tour(world) != FERRY_OK
                           : status != FERRY_ERR_MISMATCH || !error_says(trial.name))
        FAIL_TEST("it fails with %s on rank 1", trial.line);
    ferry_finalize(world);
}

static void try_value(const char *name, int length, const char *value)
{
    trial.name = name;
    snprintf(trial.line, sizeof trial.line, "%s = %.*s", name, length, value);
    job_run((job){.ranks = TOUR_RANKS, .threads = true, .program = take_part});
    for (int rank = 1; rank < TOUR_RANKS; rank++)
        CHECK_EQUAL(trial.started[rank], trial.started[0]);
    char *const list = trial.started[0] ? tolerated : refused;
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

static void a_setting_is_compared_or_may_differ(void)
{
    CHECK_OK(ferry_list_settings(NULL, vary, NULL));
    static const char *const must_agree[] = {
        " backend ",    " default_transports ", " default_devices ",
        " check ",      " reproducible ",       " levels ",
        " flat_ranks ", " algorithm.bcast ",    " algorithm.segment "};
    for (size_t i = 0; i < LENGTH(must_agree); i++)
        CHECK_CONTAINS(refused, must_agree[i]);
    CHECK_CONTAINS(tolerated, " timeout ");
    CHECK_CONTAINS(tolerated, " progress ");
    if (strcmp(getenv("FERRY_BACKEND"), "inmem") == 0)
        CHECK_CONTAINS(refused, " inmem.single_copy ");
}

int main(int argc, char **argv)
{
    const test_case tests[] = {TEST(a_setting_is_compared_or_may_differ)};
    return test_main(tests, LENGTH(tests), argc, argv);
}
