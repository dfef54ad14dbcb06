/* Traces jobs, and checks what `ferry trace` makes of the files. */
#include "job.h"

#include <fcntl.h>
#include <ftw.h>
#include <jansson.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROUNDS = 4, LATE_MILLISECONDS = 60 };

/* Each case runs in a folder of its own. */
#define FOLDER "deep/er \"timelines\""
#define TRACED "trace = " FOLDER "\n"

static char output[16384];
static json_t *merged;

static int enter_folder(void **state)
{
    char name[] = "trace-XXXXXX";
    if (!mkdtemp(name))
        return -1;
    *state = strdup(name);
    return chdir(name);
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place)
{
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

static int leave_folder(void **state)
{
    const int failed = chdir("..") || nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(*state);
    json_decref(merged);
    merged = NULL;
    return failed;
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
    assert_true(WIFEXITED(status) && (status != 0 || merged));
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
    assert_non_null(of);
    return json_number_value(value ? value : json_object_get(json_object_get(of, "args"), key));
}

static const char *detail(const json_t *of, const char *key)
{
    const char *const value = json_string_value(json_object_get(json_object_get(of, "args"), key));
    return value ? value : "";
}

static int lag(ferry_comm *world)
{
    const int rank = ferry_rank(world);
    double values[3] = {0};
    ferry_request *requests[2];
    for (int round = 0; round < ROUNDS; round++) {
        nap(rank == 1 ? LATE_MILLISECONDS : 0);
        CHECK(!ferry_allreduce(world, values, values, 3, FERRY_FLOAT64, FERRY_SUM));
    }
    CHECK(!ferry_irecv(world, values, 2, FERRY_FLOAT64, FERRY_ANY_SOURCE, 5, &requests[0]));
    CHECK(!ferry_ibarrier(world, &requests[1]));
    CHECK(!ferry_wait(&requests[1], NULL));
    CHECK(!ferry_send(world, values + 2, 1, FERRY_FLOAT64, (rank + 1) % 3, 5));
    return ferry_wait(&requests[0], NULL);
}

static void the_late_rank_is_named_though_the_clocks_are_hours_apart(void **state)
{
    (void)state;
    job_run((job){3, lag, TRACED "backend = socket", .own_hosts = true});
    assert_int_equal(merge(), 0);
    assert_contains(output, "3 ranks on 3 hosts, aligned to within ");
    assert_contains(output, "\nallreduce                12 ");
    assert_contains(output, "Rank 1 kept the others waiting longest.");
    for (int round = 0; round < ROUNDS; round++) {
        const json_t *const first = event(0, "allreduce", round);
        for (int rank = 1; rank < 3; rank++) {
            const json_t *const other = event(rank, "allreduce", round);
            assert_true(number(other, "ts") <= number(first, "ts") + number(first, "dur"));
            assert_true(number(first, "ts") <= number(other, "ts") + number(other, "dur"));
            assert_int_equal(number(other, "sequence"), round + 1);
            assert_int_equal(number(other, "bytes"), 24);
        }
    }
    assert_true(number(event(1, "allreduce", 1), "ts") - number(event(1, "allreduce", 0), "ts") >=
                LATE_MILLISECONDS * 1000);
    const json_t *const receive = event(0, "recv", 0);
    assert_int_equal(number(receive, "peer"), 2);
    assert_int_equal(number(receive, "bytes"), 8);
    assert_int_not_equal(number(receive, "tid"), number(event(0, "barrier", 0), "tid"));
}

static void keep_right(const void *left, void *right, size_t count, ferry_type type, void *context)
{
    (void)left, (void)right, (void)count, (void)type, (void)context;
}

static int use_an_awkward_name(ferry_comm *world)
{
    int32_t value = 0;
    ferry_op op;
    CHECK(!ferry_op_create("\"%s\\\xc3\xa9\xff", keep_right, NULL, &op));
    CHECK(!ferry_allreduce(world, &value, &value, 1, FERRY_INT32, op));
    CHECK(!ferry_op_free(op));
    CHECK(!ferry_allreduce(world, &value, &value, 1, FERRY_INT32, FERRY_MAX));
    return ferry_abort(world, NULL);
}

static void an_operations_name_stays_text_and_outlives_it(void **state)
{
    (void)state;
    assert_contains(job_run((job){1, use_an_awkward_name, .settings = TRACED}),
                    "#1 of 1 int32 with user operation \"\"%s\\\xc3\xa9\xff\" on world\n");
    assert_int_equal(merge(), 0);
    assert_string_equal(detail(event(0, "allreduce", 0), "op"), "\"%s\\\xc3\xa9\xef\xbf\xbd");
    assert_string_equal(detail(event(0, "allreduce", 1), "op"), "max");
}

/* Rank 2 sends late. Rank 1 sends later still, but by then nobody is blocked. */
static int wait_for_either(ferry_comm *world)
{
    const int rank = ferry_rank(world);
    ferry_request *requests[2];
    size_t index;
    if (rank > 0) {
        while (ferry_iprobe(world, 0, 0, NULL) == FERRY_AGAIN)
            nap(1);
        nap(rank == 2 ? 4 * LATE_MILLISECONDS : 0);
        return ferry_send(world, NULL, 0, FERRY_BYTE, 0, 0);
    }
    for (int i = 0; i < 2; i++)
        CHECK(!ferry_irecv(world, NULL, 0, FERRY_BYTE, i + 1, 0, &requests[i]));
    CHECK(!ferry_send(world, NULL, 0, FERRY_BYTE, 2, 0));
    CHECK(!ferry_waitany(2, requests, &index, NULL) && index == 1);
    CHECK(!ferry_send(world, NULL, 0, FERRY_BYTE, 1, 0));
    while (!ferry_has_ended(requests[0], NULL))
        nap(1);
    return ferry_waitany(2, requests, &index, NULL);
}

static void time_in_waitany_goes_to_the_rank_that_ended_it(void **state)
{
    (void)state;
    job_run((job){3, wait_for_either, .settings = TRACED});
    assert_int_equal(merge(), 0);
    assert_contains(output, "Rank 2 kept the others waiting longest.");
    assert_contains(output, "\n1                     0          0.00 us          0.00 us\n");
}

static int split_with_one_late(ferry_comm *world)
{
    ferry_comm *half;
    CHECK(!ferry_comm_split(world, ferry_rank(world) % 2, 0, &half));
    nap(ferry_rank(world) == 3 ? 4 * LATE_MILLISECONDS : 0);
    return ferry_barrier(half);
}

static void worlds_and_the_parts_of_a_split_are_kept_apart(void **state)
{
    (void)state;
    job_run((job){4, split_with_one_late, .settings = TRACED});
    job_run((job){1, split_with_one_late, .settings = TRACED});
    assert_int_equal(merge(), 0);
    assert_contains(output, ": 4 ranks on 1 host\n");
    assert_contains(strstr(output, ": 4 ranks"), ": 1 rank on 1 host\n");
    assert_contains(output, "Rank 3 kept the others waiting longest.");
    assert_string_equal(detail(event(4, "barrier", 0), "comm"), "world/1");

    long times_last = 0; /* once in the split, and once in each half */
    const char *row = strstr(output, "in receives\n");
    for (int i = 0; i < 4; i++) {
        row = strchr(row, '\n') + 1;
        times_last += strtol(row + 6, NULL, 10);
    }
    assert_int_equal(times_last, 3);
}

enum { AT_ONCE = 300 };

static int receive_many_at_once(ferry_comm *world)
{
    ferry_request *requests[AT_ONCE];
    for (int tag = 0; tag < AT_ONCE; tag++)
        CHECK(!ferry_irecv(world, NULL, 0, FERRY_BYTE, 0, tag, &requests[tag]));
    for (int tag = 0; tag < AT_ONCE; tag++)
        CHECK(!ferry_send(world, NULL, 0, FERRY_BYTE, 0, tag));
    return ferry_waitall(AT_ONCE, requests, NULL);
}

static void calls_that_overlap_never_share_a_lane(void **state)
{
    (void)state;
    job_run((job){1, receive_many_at_once, .settings = TRACED});
    assert_int_equal(merge(), 0);
    for (int tag = 0, nth = 0; tag < AT_ONCE; tag++) {
        const json_t *const first = event(0, "recv", nth++);
        const json_t *const id = json_object_get(first, "id2");
        assert_int_equal(number(first, "tag"), tag);
        if (!id) {
            assert_int_equal(number(first, "tid"), tag + 1);
            continue;
        }
        const json_t *const last = event(0, "recv", nth++);
        assert_string_equal(json_string_value(json_object_get(last, "ph")), "e");
        assert_true(json_equal(id, json_object_get(last, "id2")));
        assert_true(number(last, "ts") > number(first, "ts"));
    }
}

static int abort_in_odd_words(ferry_comm *world)
{
    if (ferry_rank(world) == 0)
        return ferry_ssend(world, NULL, 0, FERRY_BYTE, 1, 0) != FERRY_ERR_ABORTED;
    CHECK(!ferry_probe(world, 0, 0, NULL));
    return ferry_abort(world,
                       "\"a\\b\"\n\xc3\xa9\xf0\x9f\x9a\xa2 \xff\xc0\x80\xed\xa0\x80\xe2\x82");
}

static void a_failure_is_in_the_timeline_whatever_its_words(void **state)
{
    (void)state;
#define BAD "\xef\xbf\xbd"
    job_run((job){2, abort_in_odd_words, .settings = TRACED});
    assert_int_equal(merge(), 0);
    assert_contains(output, "The world failed: rank 1 (");
    assert_contains(detail(event(0, "failure", 0), "text"),
                    "\"a\\b\"\n\xc3\xa9\xf0\x9f\x9a\xa2 " BAD BAD BAD BAD BAD BAD BAD BAD);
    assert_string_equal(detail(event(0, "send", 0), "status"), "FERRY_ERR_ABORTED");
    assert_non_null(event(1, "probe", 0));
}

/* Enough to need several parts of the file. */
static int call_often(ferry_comm *world)
{
    for (int i = 0; i < 4000; i++)
        CHECK(!ferry_barrier(world));
    return 0;
}

static int die_waiting(ferry_comm *world)
{
    ferry_request *never;
    CHECK(!call_often(world) && !ferry_irecv(world, NULL, 0, FERRY_BYTE, 0, 9, &never));
    return raise(SIGKILL);
}

static void a_killed_rank_loses_nothing(void **state)
{
    (void)state;
    if (fork() == 0)
        _exit(!job_run((job){1, die_waiting, .settings = TRACED}));
    wait(NULL);
    assert_int_equal(merge(), 0);
    assert_contains(output, "\nbarrier                4000 ");
    assert_contains(output,
                    "did not finalize; it was last in a recv on world (world rank 0, tag 9)");
    assert_string_equal(detail(event(0, "recv", 0), "status"), "never ended");
}

static void a_file_that_cannot_grow_ends_the_trace_and_not_the_job(void **state)
{
    (void)state;
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){300000, before.rlim_max});
    const char *const log = job_run((job){1, call_often, .settings = TRACED});
    setrlimit(RLIMIT_FSIZE, &before);
    assert_string_equal(log, "ferry[0] warning: the trace ends here, since the file cannot grow: "
                             "raise `ulimit -f`\n");
    assert_int_equal(merge(), 0);
    assert_non_null(event(0, "barrier", 1000));
    assert_contains(output, "did not finalize");
}

static void a_folder_that_cannot_be_made_fails_the_start(void **state)
{
    (void)state;
    const ferry_options options = {.size = sizeof options, .settings = "trace = /dev/null/here"};
    ferry_comm *world;
    assert_int_equal(ferry_init(&options, &world), FERRY_ERR_CONFIG);
    assert_contains(ferry_last_error(), "trace = /dev/null/here: cannot make the folder");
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

static void bad_files_are_refused_by_name_and_newer_events_are_not(void **state)
{
    (void)state;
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
    assert_int_equal(merge(), 1);
    assert_contains(output, "cannot read the folder");
    assert_false(mkdir("deep", 0700) || mkdir(FOLDER, 0700));
    assert_int_equal(merge(), 1);
    assert_contains(output, "holds no timeline");
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        write_timeline(cases[i][0], cases[i][1]);
        assert_int_equal(merge(), 1);
        assert_contains(output, cases[i][2]);
    }
    write_timeline(good, "{\"event\":\"novel\",\"time\":6}");
    assert_int_equal(merge(), 0);
    assert_contains(output, "2 ranks, 1 of them traced, on 1 host");
}

int main(void)
{
#define CASE(name) cmocka_unit_test_setup_teardown(name, enter_folder, leave_folder)
    const struct CMUnitTest tests[] = {
        CASE(the_late_rank_is_named_though_the_clocks_are_hours_apart),
        CASE(time_in_waitany_goes_to_the_rank_that_ended_it),
        CASE(worlds_and_the_parts_of_a_split_are_kept_apart),
        CASE(calls_that_overlap_never_share_a_lane),
        CASE(a_failure_is_in_the_timeline_whatever_its_words),
        CASE(an_operations_name_stays_text_and_outlives_it),
        CASE(a_killed_rank_loses_nothing),
        CASE(a_file_that_cannot_grow_ends_the_trace_and_not_the_job),
        CASE(a_folder_that_cannot_be_made_fails_the_start),
        CASE(bad_files_are_refused_by_name_and_newer_events_are_not)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
