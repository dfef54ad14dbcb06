/* Traces jobs, and checks what `ferry trace` makes of the files. */
#include "clock.h"

#include <fcntl.h>
#include <ftw.h>
#include <jansson.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROUNDS = 4, LATE_SECONDS = 20 };

#define FOLDER "deep/er \"timelines\""
#define TRACED "trace = " FOLDER "\n"

static char output[16384];
static json_t *merged;

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place)
{
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

static void clear_folder(void)
{
    CHECK(access("deep", F_OK) != 0 || nftw("deep", remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
}

static const char *trace(job wanted)
{
    clear_folder();
    return clock_job(wanted);
}

/* Lets time pass, once the ranks from `first` to `last` but this one are waiting. */
static void be_late(int first, int last)
{
    for (int rank = first; rank <= last; rank++)
        if (rank != job_rank())
            clock_await_waiter(rank);
    clock_skip(LATE_SECONDS);
}

/* Returns the exit status of `ferry trace`. */
static int merge(void)
{
    const int file = open("output", O_RDWR | O_CREAT | O_TRUNC, 0600);
    const pid_t command = fork();
    if (command == 0) {
        dup2(file, STDOUT_FILENO);
        dup2(file, STDERR_FILENO);
        execl(FERRY, FERRY, "trace", FOLDER, NULL);
        _exit(127);
    }
    int status = -1;
    waitpid(command, &status, 0);
    const ssize_t length = pread(file, output, sizeof output - 1, 0);
    output[length > 0 ? length : 0] = '\0';
    close(file);
    json_decref(merged);
    merged = json_load_file(FOLDER "/perfetto.json", 0, NULL);
    CHECK(WIFEXITED(status) && (status != 0 || merged));
    return WEXITSTATUS(status);
}

/* The nth event of that name on the process of a rank, or NULL. */
static json_t *event(int process, const char *name, int nth)
{
    const json_t *const all = json_object_get(merged, "traceEvents");
    for (size_t i = 0; i < json_array_size(all); i++) {
        json_t *const each = json_array_get(all, i);
        if (json_integer_value(json_object_get(each, "pid")) == process + 1 &&
            strcmp(json_string_value(json_object_get(each, "name")), name) == 0 && nth-- == 0)
            return each;
    }
    return NULL;
}

static double number(const json_t *of, const char *key)
{
    const json_t *const value = json_object_get(of, key);
    CHECK(of != NULL);
    return json_number_value(value ? value : json_object_get(json_object_get(of, "args"), key));
}

static const char *detail(const json_t *of, const char *key)
{
    const char *const value = json_string_value(json_object_get(json_object_get(of, "args"), key));
    return value ? value : "";
}

static void lag(ferry_comm *world)
{
    const int rank = ferry_rank(world);
    double values[3] = {0};
    ferry_request *requests[2];
    for (int round = 0; round < ROUNDS; round++) {
        job_meet();
        if (rank == 1)
            be_late(0, 2);
        CHECK_OK(ferry_allreduce(world, values, values, 3, FERRY_FLOAT64, FERRY_SUM));
    }
    CHECK_OK(ferry_irecv(world, values, 2, FERRY_FLOAT64, FERRY_ANY_SOURCE, 5, &requests[0]));
    CHECK_OK(ferry_ibarrier(world, &requests[1]));
    CHECK_OK(ferry_wait(&requests[1], NULL));
    CHECK_OK(ferry_send(world, values + 2, 1, FERRY_FLOAT64, (rank + 1) % 3, 5));
    CHECK_OK(ferry_wait(&requests[0], NULL));
}

static void the_late_rank_is_named_though_the_clocks_are_hours_apart(void)
{
    trace((job){.hosts = "abc",
                .body = lag,
                .settings = TRACED "backend = socket\nboot.timeout = off",
                .before_init = clock_set_apart});
    CHECK_EQUAL(merge(), 0);
    CHECK_CONTAINS(output, "3 ranks on 3 hosts, aligned to within ");
    CHECK_CONTAINS(output, "\nallreduce                12 ");
    CHECK_CONTAINS(output, "Rank 1 kept the others waiting longest.");
    for (int round = 0; round < ROUNDS; round++) {
        const json_t *const first = event(0, "allreduce", round);
        for (int rank = 1; rank < 3; rank++) {
            const json_t *const other = event(rank, "allreduce", round);
            CHECK(number(other, "ts") <= number(first, "ts") + number(first, "dur"));
            CHECK(number(first, "ts") <= number(other, "ts") + number(other, "dur"));
            CHECK_EQUAL(number(other, "sequence"), round + 1);
            CHECK_EQUAL(number(other, "bytes"), 24);
        }
    }
    CHECK(number(event(1, "allreduce", 1), "ts") - number(event(1, "allreduce", 0), "ts") >=
          LATE_SECONDS * 1e6);
    const json_t *const receive = event(0, "recv", 0);
    CHECK_EQUAL(number(receive, "peer"), 2);
    CHECK_EQUAL(number(receive, "bytes"), 8);
    CHECK(number(receive, "tid") != number(event(0, "barrier", 0), "tid"));
}

static void keep_right(const void *left, void *right, size_t count, ferry_type type, void *context)
{
    (void)left, (void)right, (void)count, (void)type, (void)context;
}

static void use_an_awkward_name(ferry_comm *world)
{
    int32_t value = 0;
    ferry_op op;
    CHECK_OK(ferry_op_create("\"%s\\\xc3\xa9\xff", keep_right, NULL, &op));
    CHECK_OK(ferry_allreduce(world, &value, &value, 1, FERRY_INT32, op));
    CHECK_OK(ferry_op_free(op));
    CHECK_OK(ferry_allreduce(world, &value, &value, 1, FERRY_INT32, FERRY_MAX));
    CHECK_OK(ferry_abort(world, NULL));
}

static void an_operations_name_stays_text_and_outlives_it(void)
{
    CHECK_CONTAINS(trace((job){.ranks = 1, .body = use_an_awkward_name, .settings = TRACED}),
                   "#1 of 1 int32 with user operation \"\"%s\\\xc3\xa9\xff\" on world\n");
    CHECK_EQUAL(merge(), 0);
    CHECK(strcmp(detail(event(0, "allreduce", 0), "op"), "\"%s\\\xc3\xa9\xef\xbf\xbd") == 0);
    CHECK(strcmp(detail(event(0, "allreduce", 1), "op"), "max") == 0);
}

/* Rank 2 sends late. Rank 1 sends later still, but by then nobody is blocked. */
static void wait_for_either(ferry_comm *world)
{
    const int rank = ferry_rank(world);
    ferry_request *requests[2];
    size_t index;
    if (rank > 0) {
        while (ferry_iprobe(world, 0, 0, NULL) == FERRY_AGAIN)
            pause_for(0.001);
        if (rank == 2)
            be_late(0, 0);
        CHECK_OK(ferry_send(world, NULL, 0, FERRY_BYTE, 0, 0));
        return;
    }
    for (int i = 0; i < 2; i++)
        CHECK_OK(ferry_irecv(world, NULL, 0, FERRY_BYTE, i + 1, 0, &requests[i]));
    CHECK_OK(ferry_send(world, NULL, 0, FERRY_BYTE, 2, 0));
    CHECK(!ferry_waitany(2, requests, &index, NULL) && index == 1);
    CHECK_OK(ferry_send(world, NULL, 0, FERRY_BYTE, 1, 0));
    while (!ferry_has_ended(requests[0], NULL))
        pause_for(0.001);
    CHECK_OK(ferry_waitany(2, requests, &index, NULL));
}

static void time_in_waitany_goes_to_the_rank_that_ended_it(void)
{
    trace((job){.ranks = 3, .body = wait_for_either, .settings = TRACED});
    CHECK_EQUAL(merge(), 0);
    CHECK_CONTAINS(output, "Rank 2 kept the others waiting longest.");
    CHECK_CONTAINS(output, "\n1                     0          0.00 us          0.00 us\n");
}

static void split_with_one_late(ferry_comm *world)
{
    ferry_comm *half;
    CHECK_OK(ferry_comm_split(world, ferry_rank(world) % 2, 0, &half));
    job_meet();
    if (ferry_rank(world) == 3)
        be_late(1, 1);
    CHECK_OK(ferry_barrier(half));
}

static void worlds_and_the_parts_of_a_split_are_kept_apart(void)
{
    trace((job){.ranks = 4, .body = split_with_one_late, .settings = TRACED});
    clock_job((job){.ranks = 1, .body = split_with_one_late, .settings = TRACED});
    CHECK_EQUAL(merge(), 0);
    CHECK_CONTAINS(output, ": 4 ranks on 1 host\n");
    CHECK_CONTAINS(strstr(output, ": 4 ranks"), ": 1 rank on 1 host\n");
    CHECK_CONTAINS(output, "Rank 3 kept the others waiting longest.");
    CHECK(strcmp(detail(event(4, "barrier", 0), "comm"), "world/1") == 0);

    long times_last = 0; /* once in the split, and once in each half */
    const char *row = strstr(output, "in receives\n");
    for (int i = 0; i < 4; i++) {
        row = strchr(row, '\n') + 1;
        times_last += strtol(row + 6, NULL, 10);
    }
    CHECK_EQUAL(times_last, 3);
}

enum { AT_ONCE = 300 };

static void receive_many_at_once(ferry_comm *world)
{
    ferry_request *requests[AT_ONCE];
    for (int tag = 0; tag < AT_ONCE; tag++)
        CHECK_OK(ferry_irecv(world, NULL, 0, FERRY_BYTE, 0, tag, &requests[tag]));
    for (int tag = 0; tag < AT_ONCE; tag++)
        CHECK_OK(ferry_send(world, NULL, 0, FERRY_BYTE, 0, tag));
    CHECK_OK(ferry_waitall(AT_ONCE, requests, NULL));
}

static void calls_that_overlap_never_share_a_lane(void)
{
    trace((job){.ranks = 1, .body = receive_many_at_once, .settings = TRACED});
    CHECK_EQUAL(merge(), 0);
    for (int tag = 0, nth = 0; tag < AT_ONCE; tag++) {
        const json_t *const first = event(0, "recv", nth++);
        const json_t *const id = json_object_get(first, "id2");
        CHECK_EQUAL(number(first, "tag"), tag);
        if (!id) {
            CHECK_EQUAL(number(first, "tid"), tag + 1);
            continue;
        }
        const json_t *const last = event(0, "recv", nth++);
        CHECK(strcmp(json_string_value(json_object_get(last, "ph")), "e") == 0);
        CHECK(json_equal(id, json_object_get(last, "id2")));
        CHECK(number(last, "ts") > number(first, "ts"));
    }
}

static void abort_in_odd_words(ferry_comm *world)
{
    if (ferry_rank(world) == 0) {
        CHECK_EQUAL(ferry_ssend(world, NULL, 0, FERRY_BYTE, 1, 0), FERRY_ERR_ABORTED);
        return;
    }
    CHECK_OK(ferry_probe(world, 0, 0, NULL));
    CHECK_OK(
        ferry_abort(world, "\"a\\b\"\n\xc3\xa9\xf0\x9f\x9a\xa2 \xff\xc0\x80\xed\xa0\x80\xe2\x82"));
}

static void a_failure_is_in_the_timeline_whatever_its_words(void)
{
#define BAD "\xef\xbf\xbd"
    trace((job){.ranks = 2, .body = abort_in_odd_words, .settings = TRACED});
    CHECK_EQUAL(merge(), 0);
    CHECK_CONTAINS(output, "The world failed: rank 1 (");
    CHECK_CONTAINS(detail(event(0, "failure", 0), "text"),
                   "\"a\\b\"\n\xc3\xa9\xf0\x9f\x9a\xa2 " BAD BAD BAD BAD BAD BAD BAD BAD);
    CHECK(strcmp(detail(event(0, "send", 0), "status"), "FERRY_ERR_ABORTED") == 0);
    CHECK(event(1, "probe", 0) != NULL);
}

/* Enough to need several parts of the file. */
static void call_often(ferry_comm *world)
{
    for (int i = 0; i < 4000; i++)
        CHECK_OK(ferry_barrier(world));
}

static void die_waiting(ferry_comm *world)
{
    ferry_request *never;
    call_often(world);
    CHECK_OK(ferry_irecv(world, NULL, 0, FERRY_BYTE, 0, 9, &never));
    raise(SIGKILL);
}

static void a_killed_rank_loses_nothing(void)
{
    clear_folder();
    job_run((job){.ranks = 1, .body = die_waiting, .settings = TRACED, .killed = 1});
    CHECK_EQUAL(merge(), 0);
    CHECK_CONTAINS(output, "\nbarrier                4000 ");
    CHECK_CONTAINS(output,
                   "did not finalize; it was last in a recv on world (world rank 0, tag 9)");
    CHECK(strcmp(detail(event(0, "recv", 0), "status"), "never ended") == 0);
}

static void a_file_that_cannot_grow_ends_the_trace_and_not_the_job(void)
{
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){300000, before.rlim_max});
    const char *const log = trace((job){.ranks = 1, .body = call_often, .settings = TRACED});
    setrlimit(RLIMIT_FSIZE, &before);
    CHECK(strcmp(log, "ferry[0] warning: the trace ends here, since the file cannot grow: "
                      "raise `ulimit -f`\n") == 0);
    CHECK_EQUAL(merge(), 0);
    CHECK(event(0, "barrier", 1000) != NULL);
    CHECK_CONTAINS(output, "did not finalize");
}

static void a_folder_that_cannot_be_made_fails_the_start(void)
{
    const ferry_options options = {.size = sizeof options, .settings = "trace = /dev/null/here"};
    ferry_comm *world;
    CHECK_EQUAL(ferry_init(&options, &world), FERRY_ERR_CONFIG);
    CHECK_CONTAINS(ferry_last_error(), "trace = /dev/null/here: cannot make the folder");
}

static void write_timeline(const char *first, const char *second)
{
    FILE *const file = fopen(FOLDER "/world-0-rank-0.jsonl", "w");
    fprintf(file,
            "{\"event\":\"ferry-trace\",\"time\":5,\"world\":\"0\",\"size\":2,\"pid\":1,\"wall\":9,"
            "\"host\":0,\"host_name\":\"h\",%s}\n%s\n",
            first, second);
    fclose(file);
}

static void bad_files_are_refused_by_name_and_newer_events_are_not(void)
{
    static const char good[] = "\"version\":1,\"rank\":0";
    static const char *const cases[][3] = {
        {"\"version\":2", "", ":1: its format is of another version"},
        {"\"version\":1,\"rank\":2", "", ":1: its rank, size"},
        {good, "{\"event\":", "jsonl:2: "},
        {good, "{\"event\":\"end\",\"time\":6,\"number\":1}",
         ":2: it is about a call that has not"},
        {good, "{\"event\":\"end\",\"time\":4}", ":2: its time is"},
        {good,
         "{\"event\":\"begin\",\"time\":6,\"number\":1,\"call\":\"recv\",\"comm\":\"\"}\n"
         "{\"event\":\"wait\",\"time\":7,\"number\":1,\"since\":5}",
         ":3: the wait starts outside"},
        {good,
         "{\"event\":\"begin\",\"time\":6,\"number\":1,\"call\":\"recv\",\"comm\":\"\",\"peer\":2}",
         ":2: its peer is no rank"}};
    clear_folder();
    CHECK_EQUAL(merge(), 1);
    CHECK_CONTAINS(output, "cannot read the folder");
    CHECK(!(mkdir("deep", 0700) || mkdir(FOLDER, 0700)));
    CHECK_EQUAL(merge(), 1);
    CHECK_CONTAINS(output, "holds no timeline");
    for (size_t i = 0; i < LENGTH(cases); i++) {
        write_timeline(cases[i][0], cases[i][1]);
        CHECK_EQUAL(merge(), 1);
        CHECK_CONTAINS(output, cases[i][2]);
    }
    write_timeline(good, "{\"event\":\"novel\",\"time\":6}");
    CHECK_EQUAL(merge(), 0);
    CHECK_CONTAINS(output, "2 ranks, 1 of them traced, on 1 host");
}

int main(int argc, char **argv)
{
    const test_case tests[] = {TEST(the_late_rank_is_named_though_the_clocks_are_hours_apart),
                               TEST(time_in_waitany_goes_to_the_rank_that_ended_it),
                               TEST(worlds_and_the_parts_of_a_split_are_kept_apart),
                               TEST(calls_that_overlap_never_share_a_lane),
                               TEST(a_failure_is_in_the_timeline_whatever_its_words),
                               TEST(an_operations_name_stays_text_and_outlives_it),
                               TEST(a_killed_rank_loses_nothing),
                               TEST(a_file_that_cannot_grow_ends_the_trace_and_not_the_job),
                               TEST(a_folder_that_cannot_be_made_fails_the_start),
                               TEST(bad_files_are_refused_by_name_and_newer_events_are_not)};
    return test_main(tests, LENGTH(tests), argc, argv);
}
