/* `ferry run` removes the empty System V segment of a rank that has ended in any way, and no other.
 *
 *     soak-segments FERRY */
#include "segments.h"

#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { EMPTY, WRITTEN, STRANGERS, SEGMENTS, PIPE_END = 100 };

static int make_segment(void)
{
    return shmget(IPC_PRIVATE, 4096, 0600);
}

static int be_the_rank(const char *ending)
{
    const int made[] = {[EMPTY] = make_segment(), [WRITTEN] = make_segment()};
    *(volatile char *)shmat(made[WRITTEN], NULL, 0) = 1;
    if (write(PIPE_END, made, sizeof made) < 0)
        return 1;
    if (strcmp(ending, "stubborn") == 0) { /* which `ferry run` must kill */
        (void)signal(SIGTERM, SIG_IGN);
        kill(getppid(), SIGTERM);
        pause();
    }
    return strcmp(ending, "killed") == 0 && raise(SIGKILL);
}

static bool cleans_up_after_rank(const char *ferry, const char *self, const char *ending)
{
    int ends[2];
    if (pipe(ends) != 0 || dup2(ends[1], PIPE_END) < 0)
        return false;
    int made[SEGMENTS] = {[STRANGERS] = make_segment()};
    if (fork() == 0) {
        execl(ferry, ferry, "run", "-n", "1", "--grace", "0", self, "rank", ending, NULL);
        _exit(127);
    }
    wait(NULL);
    close(ends[1]);
    close(PIPE_END);
    const bool heard = read(ends[0], made, STRANGERS * sizeof *made) == STRANGERS * sizeof *made;
    bool passed = heard && made[EMPTY] >= 0;
    for (int i = heard ? EMPTY : STRANGERS; i < SEGMENTS; i++) {
        const bool remained = shmctl(made[i], IPC_RMID, NULL) == 0;
        printf("segment %d %s\n", i, remained ? "remained" : "was removed");
        passed &= remained == (i != EMPTY);
    }
    return passed;
}

/* As if its creator were still making it, and then as if a later job's rank had the same id. */
static bool spares_a_segment_in_the_making_and_an_older_one(void)
{
    const int making = make_segment();
    segments_remove_abandoned(&(pid_t){getpid()}, 1, 0);
    int ends[2];
    int older = -1;
    const pid_t child = pipe(ends) == 0 ? fork() : -1;
    if (child == 0)
        _exit(write(ends[1], &(int){make_segment()}, sizeof(int)) < 0);
    if (child > 0 && read(ends[0], &older, sizeof older) > 0 && wait(NULL) == child)
        segments_remove_abandoned(&child, 1, time(NULL) + 1);
    return (shmctl(making, IPC_RMID, NULL) | shmctl(older, IPC_RMID, NULL)) == 0;
}

int main(int argc, char **argv)
{
    if (argc == 3)
        return be_the_rank(argv[2]);
    return !(cleans_up_after_rank(argv[1], argv[0], "killed") &&
             cleans_up_after_rank(argv[1], argv[0], "stubborn") &&
             cleans_up_after_rank(argv[1], argv[0], "exits") &&
             spares_a_segment_in_the_making_and_an_older_one());
}
