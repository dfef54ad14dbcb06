/* `ferry bench`: runs a job for each backend and number of ranks, and reports them together. */
#include "bench/bench.h"
#include "bench/job.h"
#include "command.h"

#include <stdlib.h>
#include <string.h>

enum { BACKEND_BYTES = 64 };

/* One job's part of the work. */
typedef struct {
    const bench_options *options;
    bench_result *results;
    char *served_by; /* BACKEND_BYTES for the name of its transport */
} job_results;

/* A barrier has one cell, whatever the types and sizes. */
static size_t cells_of_call(const bench_options *options, size_t call)
{
    const bool has_data = strstr(options->call_names[call], "barrier") == NULL;
    size_t sizes[CHOICES_MAX];
    return has_data ? options->type_count * options_sizes(options, call, sizes) : 1;
}

static size_t cell_count(const bench_options *options)
{
    size_t count = cells_of_call(options, 0);
    for (size_t call = 1; call < options->call_count; call++)
        count += cells_of_call(options, call);
    return count;
}

static bench_cell cell_of(const bench_options *options, size_t index, const char **name)
{
    size_t call = 0;
    for (; index >= cells_of_call(options, call); call++)
        index -= cells_of_call(options, call);
    *name = options->call_names[call];
    size_t sizes[CHOICES_MAX];
    const size_t size_count = options_sizes(options, call, sizes);
    bench_cell cell = {.type = options->types[index / size_count]};
    const size_t element = ferry_type_size(cell.type);
    (void)call_parse(*name, &cell.call);
    if (cell.call.kind != CALL_COLLECTIVE || cell.call.collective != FERRY_BARRIER)
        cell.count = (sizes[index % size_count] + element - 1) / element;
    return cell;
}

static void record(const job_results *part, size_t index, int ranks, double seconds)
{
    const char *name = NULL;
    const bench_cell cell = cell_of(part->options, index, &name);
    const size_t bytes = cell.count * ferry_type_size(cell.type);
    part->results[index] =
        (bench_result){.backend = part->served_by,
                       .call = name,
                       .type = ferry_type_name(cell.type),
                       .ranks = ranks,
                       .bytes = bytes,
                       .seconds = seconds,
                       .bus_bytes = (double)bytes * call_bus_shares(cell.call, ranks)};
    job_show_progress("%s on %d ranks: %zu of %zu", part->served_by, ranks, index + 1,
                      cell_count(part->options));
}

static int run_rank(ferry_comm *world, void *given)
{
    const job_results *const part = given;
    bench_site site;
    ferry_status status = site_open(&site, world, part->options->memory);
    for (size_t i = 0; status == FERRY_OK && i < cell_count(part->options); i++) {
        double seconds = 0;
        const char *name = NULL;
        status = time_cell(&site, 1, cell_of(part->options, i, &name), part->options->duration,
                           &seconds);
        if (status != FERRY_OK || ferry_rank(world) != 0)
            continue;
        (void)snprintf(part->served_by, BACKEND_BYTES, "%s", ferry_backend(site.comm));
        if (job_has_parent())
            job_tell_parent("%a %s", seconds, part->served_by);
        else
            record(part, i, ferry_size(world), seconds);
    }
    if (status != FERRY_OK) {
        char why[512];
        (void)snprintf(why, sizeof why, "%s", ferry_last_error());
        (void)ferry_abort(world, why);
    }
    return status != FERRY_OK;
}

/* As one of a launcher's ranks. *leads is whether this one has the results. */
static bool take_part(job_results *part, bool *leads)
{
    ferry_comm *world = NULL;
    if (ferry_init(NULL, &world) != FERRY_OK)
        return !command_fail("%s", ferry_last_error());
    *leads = ferry_rank(world) == 0 && !job_has_parent();
    if (run_rank(world, part) != 0) {
        (void)command_fail("%s", ferry_last_error());
        (void)ferry_finalize(world);
        return false;
    }
    return ferry_finalize(world) == FERRY_OK || !command_fail("%s", ferry_last_error());
}

static bool run_processes(const job_results *part, int ranks, const char *backend, char **argv)
{
    job child;
    if (!job_start(&child, ranks, backend, argv))
        return false;
    size_t done = 0;
    for (const char *line; (line = job_read(&child)) && done < cell_count(part->options);) {
        char *rest = NULL;
        const double seconds = strtod(line, &rest);
        (void)snprintf(part->served_by, BACKEND_BYTES, "%.*s", (int)strcspn(rest + 1, "\n"),
                       rest + 1);
        record(part, done++, ranks, seconds);
    }
    return job_finish(&child) && (done == cell_count(part->options) ||
                                  !command_fail("the ranks ended before their work"));
}

static bool run_job(job_results *part, int ranks, const char *backend, char **argv, bool *leads)
{
    if (job_has_parent()) /* who has given `ferry run` the backend */
        return take_part(part, leads);
    if (!part->options->threads && !job_is_running())
        return run_processes(part, ranks, backend, argv);
    if (backend && setenv("FERRY_BACKEND", backend, 1) != 0)
        return !command_fail("out of memory");
    if (job_is_running())
        return take_part(part, leads);
    return job_run_threads(ranks, run_rank, part) == FERRY_OK ||
           !command_fail("%s", ferry_last_error());
}

/* After a failure it still reports the backends that it has finished, or else the first's jobs. */
static bool run_jobs(const bench_options *options, bench_result *results, char *names, char **argv)
{
    const size_t cells = cell_count(options);
    bool leads = true;
    size_t backends = 0; /* that are finished, */
    size_t jobs = 0;     /* and the next one's jobs that are */
    for (job_results part = {options, results, names}; backends < options->backend_count;) {
        const char *const backend = options->backends[backends];
        if (!run_job(&part, options->ranks[jobs], backend, argv, &leads))
            break;
        for (size_t cell = 0; backend && cell < cells; cell++)
            part.results[cell].backend = backend;
        part.results += cells;
        part.served_by += BACKEND_BYTES;
        if (++jobs == options->ranks_count) {
            jobs = 0;
            backends++;
        }
    }
    job_show_progress("%s", "");
    if (leads && backends > 0)
        report_print(options->format, results, backends, options->ranks_count * cells);
    else if (leads && jobs > 0)
        report_print(options->format, results, 1, jobs * cells);
    return backends == options->backend_count;
}

int command_bench(int argc, char **argv)
{
    bench_options options;
    const int status = options_read(argc, argv, &options);
    if (status != GO_ON)
        return status;
    if (job_is_running() && options.threads)
        return command_misuse("--threads starts its own ranks, so it cannot run under a launcher");
    for (size_t i = 0; options.has_ranks && i < options.ranks_count; i++)
        if (job_defies(options.ranks[i]))
            return EXIT_USAGE;
    if (job_is_running())
        options.ranks_count = 1;
    if (job_has_parent())
        options.backend_count = 1;

    bench_result *const results =
        calloc(options.backend_count * options.ranks_count * cell_count(&options), sizeof *results);
    char *const names = calloc(options.backend_count * options.ranks_count, BACKEND_BYTES);
    const bool done = results && names ? run_jobs(&options, results, names, argv)
                                       : !command_fail("out of memory");
    free(names);
    free(results);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}
