/* A world of two processes with a direct communicator, for tests in which one is signalled. */
#ifndef CUDASYM_TESTS_PAIR_H
#define CUDASYM_TESTS_PAIR_H

#include "gpu.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    pid_t child; /* rank 1's pid on rank 0, and 0 on rank 1 */
    ferry_comm *world, *comm;
    CUstream stream;
} pair;

static inline void expect(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "expected %s; the last error: %s\n", what, ferry_last_error());
    _Exit(1);
}

/* Before the driver starts, which a child could not use. */
static inline pair pair_start(void)
{
    char rendezvous[64];
    snprintf(rendezvous, sizeof rendezvous, "@ferry-gpu-pair-%d", getpid());
    pair self = {.child = fork()};
    expect(self.child >= 0, "a child");
    if (!self.child)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    setenv("FERRY_RENDEZVOUS", rendezvous, 1);
    setenv("FERRY_SIZE", "2", 1);
    setenv("FERRY_RANK", self.child ? "0" : "1", 1);

    expect(ferry_init(NULL, &self.world) == FERRY_OK, "a world");
    self.stream = use_gpu(ferry_rank(self.world));
    expect(ferry_comm_on_device(self.world, self.stream, &self.comm) == FERRY_OK,
           "a device communicator");
    expect(ferry_comm_is_direct(self.comm), "kernels to serve it");
    return self;
}

#endif
