/* The [algorithm] settings: one for each collective, derived from the table, and the thresholds. */
#include "collectives/collectives.h"

#include "base/error.h"
#include "base/text.h"
#include "collectives/table.h"

#include <pthread.h>
#include <stdlib.h>

enum { SETTINGS = COLLECTIVES + THRESHOLDS - 1, CHOICES_BYTES = 96, HELP_BYTES = 320 };

static const struct {
    const char *name, *default_value, *help;
} thresholds[THRESHOLDS] = {
    [BCAST_SHORT] = {"bcast_short", "128K", "A bcast of up to this many bytes is short."},
    [ALLREDUCE_SHORT] = {"allreduce_short", "32K",
                         "An allreduce of up to this many bytes is short."},
    [REDUCE_SHORT] = {"reduce_short", "128K", "A reduce of up to this many bytes is short."},
    [REDUCE_SCATTER_SHORT] = {"reduce_scatter_short", "1K",
                              "A reduce_scatter(v) whose mean share has up to this many bytes is "
                              "short."},
    [SCAN_SHORT] = {"scan_short", "128K", "A scan or exscan of up to this many bytes is short."},
    [ALLGATHER_SHORT] = {"allgather_short", "8K",
                         "An allgather(v) whose mean share has up to this many bytes is short."},
    [GATHER_SHORT] = {"gather_short", "4K",
                      "A gather whose shares have up to this many bytes is short."},
    [SCATTER_SHORT] = {"scatter_short", "4K",
                       "A scatter whose shares have up to this many bytes is short."},
    [ALLTOALL_SHORT] = {"alltoall_short", "256",
                        "An alltoall whose shares have up to this many bytes is short."},
    [SMALL_SHARE] = {"small_share", "8K",
                     "A bcast, allreduce, reduce or scan that is not short still takes a "
                     "logarithmic number of rounds while its bytes over the number of ranks are no "
                     "more than this."},
    [SEGMENT] = {"segment", "512K",
                 "The pipelined algorithms cut long data into messages of up to this many bytes."},
    [FLAT_BYTES] = {"flat_bytes", "128K",
                    "On one host, a bcast or reduce stays in one level while its bytes times the "
                    "number of ranks are no more than this."},
};

/* Written once, and then only read. */
static ferry_setting declarations[SETTINGS];
static char choices_of[COLLECTIVES][CHOICES_BYTES];
static char help_of[COLLECTIVES][HELP_BYTES];

static size_t position_of(threshold which)
{
    return COLLECTIVES + (size_t)which - 1;
}

static ferry_setting declare_collective(ferry_collective collective)
{
    const char *name = ferry_collective_name(collective);
    text choices = text_in(choices_of[collective], CHOICES_BYTES);
    text help = text_in(help_of[collective], HELP_BYTES);
    text_add(&choices, "auto");
    text_add(&help, "Runs every %s on host memory with this algorithm, and not in a plugin.", name);

    const algorithm *choice = NULL;
    for (size_t i = 0; (choice = table_algorithm(collective, i)) != NULL; i++) {
        text_add(&choices, "|%s", choice->name);
        if (choice->needs == TWO_LEVELS)
            text_add(&help, " Where %s cannot run, the core chooses another.", choice->name);
        if (choice->needs == ANY_ORDER)
            text_add(&help,
                     " For replace, a user operation or under `reproducible`, the core chooses "
                     "another in place of %s, which combines in a different order.",
                     choice->name);
    }
    return (ferry_setting){.name = name,
                           .default_value = "auto",
                           .help = help.bytes,
                           .choices = choices.bytes,
                           .type = FERRY_SETTING_CHOICE,
                           .agreed = true};
}

static void derive_declarations(void)
{
    for (unsigned collective = 0; collective < COLLECTIVES; collective++)
        declarations[collective] = declare_collective((ferry_collective)collective);
    for (threshold which = NO_LIMIT + 1; which < THRESHOLDS; which++)
        declarations[position_of(which)] =
            (ferry_setting){.name = thresholds[which].name,
                            .default_value = thresholds[which].default_value,
                            .help = thresholds[which].help,
                            .type = FERRY_SETTING_BYTES,
                            .agreed = true};
}

ferry_status collectives_declare(settings *all, const settings_section **section)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, derive_declarations);
    return settings_declare(all, "algorithm", declarations, SETTINGS, section);
}

ferry_status collectives_open(world *w)
{
    const settings_section *section = NULL;
    TRY(collectives_declare(w->settings, &section));
    algorithm_choices *choices = calloc(1, sizeof *choices);
    if (!choices)
        return error_memory("the choice of algorithms");

    for (unsigned collective = 0; collective < COLLECTIVES; collective++) {
        const size_t position = (size_t)section->values[collective].number; /* 0 for `auto` */
        if (position > 0)
            choices->forced[collective] =
                table_algorithm((ferry_collective)collective, position - 1);
    }
    for (threshold which = NO_LIMIT + 1; which < THRESHOLDS; which++)
        choices->bytes[which] = (size_t)section->values[position_of(which)].number;
    w->algorithms = choices;
    return FERRY_OK;
}

void collectives_close(world *w)
{
    free(w->algorithms);
    w->algorithms = NULL;
}
