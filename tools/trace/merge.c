/* Reads a folder's timelines, sorts them into worlds, and writes and prints what they show. */
#include "command.h"
#include "trace/timeline.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct {
    const char *output;
    json_t *texts;
    timeline *timelines;
    world *worlds;
    size_t timeline_count, world_count;
} collection;

static bool is_timeline_name(const char *name)
{
    return fnmatch("world-*-rank-*.jsonl", name, 0) == 0;
}

static int is_timeline(const struct dirent *entry)
{
    return is_timeline_name(entry->d_name);
}

static bool is_same_file(const char *one, const char *other)
{
    struct stat facts[2];
    return stat(one, &facts[0]) == 0 && stat(other, &facts[1]) == 0 &&
           facts[0].st_dev == facts[1].st_dev && facts[0].st_ino == facts[1].st_ino;
}

static bool refuse_output(const char *output)
{
    return !command_fail(
        "the output %s would take the place of a rank's timeline; -o names another "
        "file",
        output);
}

static bool read_file(collection *all, const char *folder, const char *name)
{
    char *path = NULL;
    if (asprintf(&path, "%s/%s", folder, name) < 0)
        return !command_fail("out of memory");
    timeline *const next = &all->timelines[all->timeline_count];
    const bool good = is_same_file(path, all->output) ? refuse_output(all->output)
                                                      : timeline_read(path, all->texts, next);
    all->timeline_count += next->size > 0;
    free(path);
    return good;
}

static bool read_folder(collection *all, const char *folder)
{
    struct dirent **entries = NULL;
    const int count = scandir(folder, &entries, is_timeline, alphasort);
    if (count < 0) {
        (void)command_fail("cannot read the folder %s: %s", folder, strerror(errno));
        return false;
    }
    all->texts = json_object();
    all->timelines = calloc((size_t)count + 1, sizeof *all->timelines);
    all->worlds = calloc((size_t)count + 1, sizeof *all->worlds);
    bool good = all->texts && all->timelines && all->worlds;
    if (!good)
        (void)command_fail("out of memory");
    for (int i = 0; i < count; i++) {
        good = good && read_file(all, folder, entries[i]->d_name);
        free(entries[i]);
    }
    free((void *)entries);
    if (good && all->timeline_count == 0)
        (void)command_fail("%s holds no timeline: run the job with FERRY_TRACE=%s", folder, folder);
    return good && all->timeline_count > 0;
}

static int by_world_then_rank(const void *left, const void *right)
{
    const timeline *const a = left;
    const timeline *const b = right;
    return a->world != b->world ? strcmp(a->world, b->world) : a->rank - b->rank;
}

static int by_start(const void *left, const void *right)
{
    const int64_t a = ((const world *)left)->timelines->wall;
    const int64_t b = ((const world *)right)->timelines->wall;
    return (a > b) - (a < b);
}

static bool form_worlds(collection *all)
{
    qsort(all->timelines, all->timeline_count, sizeof *all->timelines, by_world_then_rank);
    for (size_t i = 0; i < all->timeline_count; i++) {
        timeline *const next = &all->timelines[i];
        if (i == 0 || next->world != next[-1].world)
            all->worlds[all->world_count++].timelines = next;
        else if (next->rank == next[-1].rank || next->size != next[-1].size)
            return !command_fail("world %s has two timelines of rank %d, or two sizes: remove the "
                                 "file that does not belong",
                                 next->world, next->rank);
        all->worlds[all->world_count - 1].count++;
    }
    qsort(all->worlds, all->world_count, sizeof *all->worlds, by_start);
    for (size_t i = 0; i < all->world_count; i++)
        if (!world_align(&all->worlds[i]))
            return false;
    return true;
}

static bool report(const collection *all, const char *output)
{
    for (size_t i = 0; i < all->world_count; i++) {
        if (!summary_print(&all->worlds[i]))
            return false;
        printf("\n");
    }
    FILE *const file = fopen(output, "we");
    const bool written = file && perfetto_write(file, all->worlds, all->world_count);
    if (!file || fclose(file) != 0 || !written)
        return !command_fail("cannot write %s: %s; -o names another file", output, strerror(errno));
    printf("Open %s at https://ui.perfetto.dev\n", output);
    return true;
}

int merge_folder(const char *folder, const char *output)
{
    collection all = {.output = output};
    const bool good = (!is_timeline_name(basename(output)) || refuse_output(output)) &&
                      read_folder(&all, folder) && form_worlds(&all) && report(&all, output);
    for (size_t i = 0; i < all.world_count; i++)
        free((void *)all.worlds[i].collectives);
    for (size_t i = 0; i < all.timeline_count; i++)
        free(all.timelines[i].calls);
    free(all.worlds);
    free(all.timelines);
    json_decref(all.texts);
    return good ? EXIT_SUCCESS : EXIT_FAILURE;
}
