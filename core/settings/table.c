/* Declares the core's own settings. */
#include "settings/store.h"

#include "base/error.h"
#include "settings/spelling.h"
#include "settings/value.h"

#include <stdlib.h>
#include <string.h>

const ferry_setting table_declarations[SETTING_COUNT] = {
    [SETTING_BACKEND] = {.name = "backend",
                         .default_value = "",
                         .help = "The plugins to use, by name or path, with commas between them; "
                                 "kinds that it leaves out keep their defaults",
                         .agreed = true},
    [SETTING_PLUGIN_PATH] = {.name = "plugin_path",
                             .default_value = "",
                             .help = "Folders to search for plugins before ferry/ beside libferry, "
                                     "with colons between them"},
    [SETTING_TIMEOUT] = {.name = "timeout",
                         .default_value = "off",
                         .help = "How long one wait may last before it fails the world",
                         .type = FERRY_SETTING_DURATION},
    [SETTING_CHECK] = {.name = "check",
                       .default_value = "off",
                       .help = "Compare the ranks' arguments to each collective",
                       .type = FERRY_SETTING_SWITCH,
                       .agreed = true},
    [SETTING_REPRODUCIBLE] = {.name = "reproducible",
                              .default_value = "off",
                              .help = "Make a reduction's bits depend on its inputs and the number "
                                      "of ranks alone",
                              .type = FERRY_SETTING_SWITCH,
                              .agreed = true},
    [SETTING_PROGRESS] = {.name = "progress",
                          .default_value = "caller",
                          .help = "Who moves outstanding work along: calls into Ferry, or also a "
                                  "thread of its own",
                          .choices = "caller|thread",
                          .type = FERRY_SETTING_CHOICE},
    [SETTING_TRACE] = {.name = "trace",
                       .default_value = "",
                       .help = "A folder in which each rank writes a timeline of its calls"},
    [SETTING_LOG] = {.name = "log",
                     .default_value = "warning",
                     .help = "How much is written to stderr",
                     .choices = "error|warning|info|debug",
                     .type = FERRY_SETTING_CHOICE},
    [SETTING_HOST] = {.name = "host",
                      .default_value = "",
                      .help = "This rank's host name, in place of the system's; ranks with "
                              "different names are on different hosts"},
    [SETTING_SWITCH] = {.name = "switch",
                        .default_value = "",
                        .help = "The network switch that this rank is under, in place of the one "
                                "in Slurm's topology"},
    [SETTING_NUMA_NODE] =
        {.name = "numa_node",
         .default_value = "",
         .help = "Any name for this rank's NUMA node, in place of the one that its cores are in"},
    [SETTING_L3_CACHE] = {.name = "l3_cache",
                          .default_value = "",
                          .help = "The same for its L3 cache, within that node; a rank that gives "
                                  "either of the two takes neither from the system"},
    [SETTING_LEVELS] = {.name = "levels",
                        .default_value = "on",
                        .help = "Run collectives in levels: within each host, NUMA node or cache, "
                                "and between them",
                        .type = FERRY_SETTING_SWITCH,
                        .agreed = true},
    [SETTING_FLAT_RANKS] = {.name = "flat_ranks",
                            .default_value = "24",
                            .help = "Up to this many ranks of one host run their collectives in "
                                    "one level, whatever their NUMA nodes and caches",
                            .type = FERRY_SETTING_INTEGER,
                            .agreed = true},
    [SETTING_EARLY_LIMIT] = {.name = "early_limit",
                             .default_value = "64M",
                             .help = "Once a rank holds this much of messages that came before "
                                     "their receives, further sends to it wait for theirs; inmem "
                                     "has a setting of its own",
                             .type = FERRY_SETTING_BYTES},
    [SETTING_SPIN] =
        {.name = "spin",
         .default_value = "20us",
         .help = "How long a wait spins before each yield of a core that nobody else wants",
         .type = FERRY_SETTING_DURATION},
    [SETTING_YIELD] = {.name = "yield",
                       .default_value = "1ms",
                       .help = "How long a wait goes on from its first yield until it sleeps",
                       .type = FERRY_SETTING_DURATION},
    [SETTING_DEFAULT_TRANSPORTS] = {.name = "default_transports",
                                    .default_value = "inmem,ucx,mpi",
                                    .help = "The transports to try where backend names none; one "
                                            "that cannot load is skipped",
                                    .agreed = true},
    [SETTING_DEFAULT_DEVICES] = {.name = "default_devices",
                                 .default_value = "cudasym,nccl",
                                 .help = "The device plugins to try where backend names none",
                                 .agreed = true},
};

/* No shell expands the ~ in a config file. */
static void add_path(text *to, span path)
{
    const char *home = secure_getenv("HOME");
    if (home && *path.start == '~' && (path.start + 1 == path.end || path.start[1] == '/')) {
        text_add(to, "%s", home);
        path.start++;
    }
    text_add(to, "%.*s", SPAN(path));
}

/* Names are put in lower case, and spaces part them as commas do. */
static void add_names(text *to, span names)
{
    for (span name; span_next(&names, " \t", &name);) {
        if (name.start < name.end && to->length > 0 && to->bytes[to->length - 1] != ',')
            text_add(to, ",");
        for (; name.start < name.end; name.start++)
            text_add(to, "%c", spelling_lower(*name.start));
    }
}

/* Empty items are dropped, so that a stray colon never means the current directory. */
static ferry_status tidy_list(settings *all, ferry_value *value, const char *separator)
{
    const char *home = secure_getenv("HOME");
    size_t capacity = strlen(value->text) + 1;
    for (const char *at = value->text; home && *at; at++)
        capacity += *at == '~' ? strlen(home) : 0;
    char *bytes = store_allocate(all, capacity);
    if (!bytes)
        return error_memory("the settings");

    text tidy = text_in(bytes, capacity);
    for (span rest = span_of(value->text), item; span_next(&rest, separator, &item);) {
        if (item.start == item.end)
            continue;
        text_add(&tidy, "%s", tidy.length > 0 ? separator : "");
        if (*separator == ',' && !memchr(item.start, '/', (size_t)(item.end - item.start)))
            add_names(&tidy, item);
        else
            add_path(&tidy, item);
    }
    value->text = bytes;
    return FERRY_OK;
}

ferry_status table_tidy(settings *all, ferry_value values[SETTING_COUNT])
{
    /* Nobody who writes `trace = off` wants a folder of that name. */
    const ferry_setting as_switch = {.type = FERRY_SETTING_SWITCH};
    ferry_value traced;
    char note[VALUE_TEXT_BYTES];
    if (value_parse(&as_switch, values[SETTING_TRACE].text, &traced, note) && !traced.number)
        values[SETTING_TRACE].text = "";

    TRY(tidy_list(all, &values[SETTING_TRACE], ""));
    TRY(tidy_list(all, &values[SETTING_PLUGIN_PATH], ":"));
    TRY(tidy_list(all, &values[SETTING_BACKEND], ","));
    TRY(tidy_list(all, &values[SETTING_DEFAULT_TRANSPORTS], ","));
    return tidy_list(all, &values[SETTING_DEFAULT_DEVICES], ",");
}
