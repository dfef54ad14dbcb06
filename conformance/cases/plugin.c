/* What `ferry check` adds for a plugin of unknown origin: that it is used at all, and that it is a
 * good guest. tests/system/guest asks more of Ferry's own. */
#include "frame/frame.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static bool would_run(ferry_comm *comm, const char *plugin, ferry_collective collective,
                      ferry_type type, ferry_op op)
{
    ferry_choice choice;
    for (size_t count = 1; count <= 1 << 24; count *= 8)
        if (ferry_explain(comm, collective, count, type, op, &choice) == FERRY_OK &&
            strcmp(choice.plugin, plugin) == 0)
            return true;
    return false;
}

static bool serves(ferry_comm *comm, const char *plugin)
{
    bool found = strcmp(ferry_backend(comm), plugin) == 0;
    for (ferry_collective which = 0; !found && ferry_collective_name(which); which++)
        for (ferry_type type = FERRY_BYTE; !found && ferry_type_name(type); type++)
            for (ferry_op op = FERRY_SUM; !found && op <= FERRY_REPLACE; op++)
                found = would_run(comm, plugin, which, type, op);
    return found;
}

/* Else the other cases would pass without ever reaching it. */
CASE(serves_some_call, .promise = 8, .min_ranks = 2, .host_only = true, .needs_plugin = true,
     .on_request = true)
{
    const char *plugin = t->suite->plugin;
    ferry_comm *neighbors, *leaders;
    const int color = ferry_local_rank(t->host, t->rank) == 0 ? 0 : FERRY_NO_COLOR;
    EXPECT_OK(ferry_comm_split_host(t->host, &neighbors));
    EXPECT_OK(ferry_comm_split(t->host, color, 0, &leaders));
    int32_t used = serves(t->host, plugin) || serves(neighbors, plugin) ||
                   (leaders && serves(leaders, plugin));
    EXPECT_OK(ferry_comm_free(neighbors));
    EXPECT_OK(ferry_comm_free(leaders));
    EXPECT_OK(ferry_bcast(t->host, &used, 1, FERRY_INT32, 0));
    if (!used)
        FAIL("%s serves no call on these ranks; with log = info, Ferry says why", plugin);
}

static void pass_a_message(trial *t, ferry_comm *comm)
{
    int32_t mine = t->rank, theirs = -1;
    ferry_request *send;
    EXPECT_OK(ferry_isend(comm, &mine, 1, FERRY_INT32, next_rank(t), 0, &send));
    EXPECT_OK(ferry_recv(comm, &theirs, 1, FERRY_INT32, previous_rank(t), 0, NULL));
    EXPECT_OK(ferry_wait(&send, NULL));
    EXPECT_EQUAL(theirs, previous_rank(t));
    EXPECT_OK(ferry_barrier(comm));
}

static int exchange_in_world(const void *mine, void *all, size_t bytes, void *world)
{
    return ferry_allgather(world, mine, all, bytes, FERRY_BYTE) != FERRY_OK;
}

static void use_another_world(trial *t)
{
    char settings[SETTINGS_BYTES + 300];
    snprintf(settings, sizeof settings, "%shost = %s", t->settings,
             ferry_host_name(t->host, t->rank));
    const ferry_options options = {.size = sizeof options,
                                   .settings = settings,
                                   .rank = t->rank,
                                   .ranks = t->size,
                                   .exchange = exchange_in_world,
                                   .exchange_context = t->host};
    ferry_comm *world;
    EXPECT_OK(ferry_init(&options, &world));
    pass_a_message(t, world);
    pass_a_message(t, t->host);
    EXPECT_OK(ferry_finalize(world));
}

static int open_descriptors(trial *t)
{
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    EXPECT(folder != NULL);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

/* The first extra world may set up what lasts for the process, and a library may connect late. */
CASE(worlds_come_and_go_without_leaks, .promise = 10, .min_ranks = 2, .host_only = true,
     .processes_only = true, .on_request = true)
{
    enum { WORLDS = 4 };
    use_another_world(t);
    const int before = open_descriptors(t);
    for (int i = 0; i < WORLDS; i++)
        use_another_world(t);
    const int gained = open_descriptors(t) - before;
    if (gained >= WORLDS)
        FAIL("%d worlds left %d descriptors open", WORLDS, gained);
}

static void restore_stdout(trial *t, void *memory)
{
    (void)t;
    const int *saved = memory;
    fflush(stdout);
    dup2(saved[0], STDOUT_FILENO);
    close(saved[0]);
    close(saved[1]);
}

CASE(prints_nothing_to_stdout, .promise = 10, .min_ranks = 2, .host_only = true,
     .processes_only = true, .on_request = true)
{
    char printed[80] = "";
    fflush(stdout);
    int *saved = trial_allocate_with(t, 2 * sizeof *saved, restore_stdout);
    saved[0] = dup(STDOUT_FILENO);
    saved[1] = memfd_create("stdout", MFD_CLOEXEC);
    EXPECT(dup2(saved[1], STDOUT_FILENO) >= 0);
    use_another_world(t);
    fflush(stdout);
    if (pread(saved[1], printed, sizeof printed - 1, 0) != 0)
        FAIL("this was printed to stdout: %s", printed);
}

static struct sigaction at_start[NSIG];

__attribute__((constructor)) static void note_signal_handlers(void)
{
    for (int number = 1; number < NSIG; number++)
        sigaction(number, NULL, &at_start[number]);
}

/* SIGALRM is the suite's own. */
CASE(leaves_signal_handlers_alone, .promise = 10, .min_ranks = 2, .host_only = true,
     .on_request = true)
{
    pass_a_message(t, t->host);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction now;
        if (number != SIGALRM && sigaction(number, NULL, &now) == 0 &&
            now.sa_handler != at_start[number].sa_handler)
            FAIL("the handler of signal %d (%s) has changed", number, strsignal(number));
    }
}

CASE(survives_fork_and_system, .promise = 10, .min_ranks = 2, .host_only = true,
     .processes_only = true, .on_request = true)
{
    int status;
    pass_a_message(t, t->host);
    const pid_t child = fork();
    if (child == 0)
        _exit(0);
    EXPECT(child > 0 && waitpid(child, &status, 0) == child && status == 0);
    EXPECT_EQUAL(system("exit 0"), 0);
    pass_a_message(t, t->host);
}

static int64_t milliseconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (now.tv_sec * 1000) + (now.tv_nsec / 1000000);
}

CASE(a_long_wait_sleeps, .promise = 10, .min_ranks = 2, .host_only = true, .on_request = true)
{
    enum { WAIT_MILLISECONDS = 400 };
    EXPECT_OK(ferry_barrier(t->host));
    const int64_t start = milliseconds_on(CLOCK_THREAD_CPUTIME_ID);
    if (t->rank == 0)
        sleep_milliseconds(WAIT_MILLISECONDS);
    EXPECT_OK(ferry_barrier(t->host));
    const int64_t busy = milliseconds_on(CLOCK_THREAD_CPUTIME_ID) - start;
    if (busy > WAIT_MILLISECONDS / 2)
        FAIL("a wait of %d ms kept a core busy for %d ms: progress() must return false, and wait() "
             "true, while there is nothing to do",
             WAIT_MILLISECONDS, (int)busy);
}

/* ---- A sender that sleeps at a full connection ---------------------------------------------- */

enum { BURST = 512, SHORT_BYTES = 4 << 10, LONG_BYTES = 256 << 10 };

static void send_a_burst(trial *t, const uint8_t *data, bool sleeps)
{
    ferry_request *sends[BURST];
    EXPECT_OK(ferry_barrier(t->host));
    for (int i = 0; i < BURST; i++)
        EXPECT_OK(ferry_isend(t->host, data, i % 2 ? LONG_BYTES : SHORT_BYTES, FERRY_BYTE, 1, 0,
                              &sends[i]));
    for (int i = 0; i < BURST && !sleeps; i++)
        while (!ferry_peek(sends[i]))
            continue;
    EXPECT_OK(ferry_waitall(BURST, sends, NULL));
}

/* It pauses now and then, so that the connection fills. Returns its longest wait for a message. */
static int64_t receive_a_burst(trial *t, uint8_t *data)
{
    ferry_request *receives[BURST];
    for (int i = 0; i < BURST; data += i++ % 2 ? LONG_BYTES : SHORT_BYTES)
        EXPECT_OK(ferry_irecv(t->host, data, i % 2 ? LONG_BYTES : SHORT_BYTES, FERRY_BYTE, 0, 0,
                              &receives[i]));
    EXPECT_OK(ferry_barrier(t->host));
    int64_t longest = 0;
    for (int i = 0; i < BURST; i++) {
        if (i == 2 || i == 16 || i == 64)
            sleep_milliseconds(30);
        const int64_t start = milliseconds_on(CLOCK_MONOTONIC);
        EXPECT_OK(ferry_wait(&receives[i], NULL));
        const int64_t waited = milliseconds_on(CLOCK_MONOTONIC) - start;
        longest = waited > longest ? waited : longest;
    }
    return longest;
}

/* Rank 0 sends rank 1 more than a connection holds. */
static int64_t longest_stall(trial *t, uint8_t *data, bool sender_sleeps)
{
    int64_t milliseconds = 0;
    if (t->rank == 0)
        send_a_burst(t, data, sender_sleeps);
    else if (t->rank == 1)
        milliseconds = receive_a_burst(t, data);
    else
        EXPECT_OK(ferry_barrier(t->host));
    EXPECT_OK(ferry_allreduce(t->host, &milliseconds, &milliseconds, 1, FERRY_INT64, FERRY_MAX));
    return milliseconds;
}

/* The core also wakes by itself, after 250 ms, so the fault shows as a stall and not as a hang. A
 * sender that polls sets the standard, and since load can stall any sender, one good try acquits.
 */
CASE(a_full_connection_wakes_its_sender, .promise = 0, .min_ranks = 2, .host_only = true,
     .on_request = true, .settings = "spin = 0\nyield = 0")
{
    uint8_t *data = trial_allocate(t, t->rank == 1 ? BURST / 2 : 1, SHORT_BYTES + LONG_BYTES);
    int64_t polling = INT64_MAX, sleeping = 0;
    for (int tries = 0; tries < 3; tries++) {
        const int64_t again = longest_stall(t, data, false);
        polling = again < polling ? again : polling;
        sleeping = longest_stall(t, data, true);
        if (sleeping < (2 * polling) + 100)
            return;
    }
    FAIL(
        "sends stall for %d ms in a wait, and for %d ms when they are polled: wait() must have the "
        "core woken when a full connection can take data again",
        (int)sleeping, (int)polling);
}
