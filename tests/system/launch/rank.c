/* A rank for the launch tests. Its arguments are steps, which it takes in order:
 *
 *   world         makes a world, checks a sum over it, prints "rank R of N" and finalizes
 *   together      does that in three threads at once
 *   announced     prints what the launcher announced
 *   switch        makes a world and prints this rank's switch
 *   abort=R       makes a world, which rank R aborts; the others exit when they hear of it
 *   child         a forked and an exec'ed child must each be refused this rank
 *   linger        forks a child that sleeps
 *   reuse         puts /dev/null at descriptors 3 to 63, which a forked child must still have
 *   closed        makes a world, during which reading and writing descriptors 0 to 2 must fail
 *   segment       makes a System V segment, and leaves it behind
 *   R:STEP        only the rank announced as R takes STEP
 *   exit=N, kill, sleep=MILLISECONDS */
#include "harness.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_REFUSED = 3 };

static void check(ferry_status status)
{
    if (status == FERRY_OK)
        return;
    fprintf(stderr, "%s: %s\n", ferry_status_name(status), ferry_last_error());
    exit(EXIT_REFUSED);
}

static void make_world(void)
{
    ferry_comm *world = NULL;
    check(ferry_init(NULL, &world));
    const int size = ferry_size(world);
    int sum = ferry_rank(world) + 1;
    check(ferry_allreduce(world, &sum, &sum, 1, FERRY_INT32, FERRY_SUM));
    if (sum != size * (size + 1) / 2)
        abort();
    printf("rank %d of %d\n", ferry_rank(world), size);
    fflush(stdout);
    check(ferry_finalize(world));
}

static void *make_world_in_thread(void *unused)
{
    make_world();
    return unused;
}

static void make_worlds_together(void)
{
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        if (pthread_create(&threads[i], NULL, make_world_in_thread, NULL) != 0)
            abort();
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

static void show_switch(void)
{
    ferry_comm *world = NULL;
    check(ferry_init(NULL, &world));
    printf("switch %s\n", ferry_switch_name(world, ferry_rank(world)));
    check(ferry_finalize(world));
}

static void abort_world(int by)
{
    ferry_comm *world = NULL;
    check(ferry_init(NULL, &world));
    if (ferry_rank(world) == by) {
        check(ferry_abort(world, "as told"));
        check(ferry_finalize(world));
        return;
    }
    const ferry_status heard = ferry_barrier(world);
    check(ferry_abort(world, "too late to count"));
    check(heard);
}

static void refuse_child(const char *program)
{
    const pid_t child = fork();
    if (child == 0 && program)
        execl(program, program, "world", (char *)NULL);
    if (child == 0) {
        make_world();
        exit(0);
    }
    int ending = 0;
    if (waitpid(child, &ending, 0) != child || !WIFEXITED(ending) ||
        WEXITSTATUS(ending) != EXIT_REFUSED)
        abort();
}

static void reuse_descriptors(void)
{
    const int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    for (int descriptor = 3; descriptor < 64; descriptor++)
        CHECK_EQUAL(dup2(nothing, descriptor), descriptor);
    const pid_t child = fork();
    for (int descriptor = 3; child == 0 && descriptor < 64; descriptor++)
        CHECK(fcntl(descriptor, F_GETFD) >= 0);
    if (child == 0)
        _exit(0);
    int ending = -1;
    CHECK(waitpid(child, &ending, 0) == child && ending == 0);
}

static void keep_standard_descriptors_closed(void)
{
    char byte = 0;
    ferry_comm *world = NULL;
    const int errors = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3);
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++)
        close(descriptor);
    check(ferry_init(NULL, &world));
    exercise(world);
    int taken = 0;
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++)
        taken += write(descriptor, &byte, 1) >= 0 || errno != EBADF ||
                 read(descriptor, &byte, 1) >= 0 || errno != EBADF ||
                 fcntl(descriptor, F_GETFD) != FD_CLOEXEC;
    dup2(errors, STDERR_FILENO);
    CHECK_EQUAL(taken, 0);
    check(ferry_finalize(world));
}

static void take(const char *step, const char *program)
{
    int rank = -1;
    int size = -1;
    int local_rank = -1;
    char *colon = NULL;
    const long only = strtol(step, &colon, 10);
    const char *equals = strchr(step, '=');
    const int number = equals ? (int)strtol(equals + 1, NULL, 10) : 0;
    if (*colon == ':' || strcmp(step, "announced") == 0)
        check(ferry_launcher_ranks(&rank, &size, &local_rank));
    if (*colon == ':' && only != rank)
        return;
    if (*colon == ':')
        step = colon + 1;

    if (strcmp(step, "world") == 0) {
        make_world();
    } else if (strcmp(step, "announced") == 0) {
        printf("announced %d of %d, local %d\n", rank, size, local_rank);
        fflush(stdout);
    } else if (strcmp(step, "together") == 0) {
        make_worlds_together();
    } else if (strcmp(step, "switch") == 0) {
        show_switch();
    } else if (strncmp(step, "abort=", 6) == 0) {
        abort_world(number);
    } else if (strcmp(step, "child") == 0) {
        refuse_child(NULL);
        refuse_child(program);
    } else if (strcmp(step, "linger") == 0) {
        int gate[2];
        CHECK(pipe2(gate, O_CLOEXEC) == 0);
        if (fork() == 0)
            _exit(write(gate[1], "", 1) != 1 || sleep(100));
        CHECK(read(gate[0], &(char){0}, 1) == 1);
    } else if (strcmp(step, "reuse") == 0) {
        reuse_descriptors();
    } else if (strcmp(step, "closed") == 0) {
        keep_standard_descriptors_closed();
    } else if (strcmp(step, "segment") == 0) {
        CHECK(shmget(IPC_PRIVATE, 1 << 20, 0600) >= 0);
    } else if (strcmp(step, "kill") == 0) {
        raise(SIGKILL);
    } else if (strncmp(step, "exit=", 5) == 0) {
        exit(number);
    } else if (strncmp(step, "sleep=", 6) == 0) {
        sleep(number / 1000);
        usleep(number % 1000 * 1000);
    } else {
        abort();
    }
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        take(argv[i], argv[0]);
    return 0;
}
