/* Two processes, of which one is killed while the other's kernel waits for it. No timeout is set,
 * and the survivor sits in the driver, yet its kernel must end and its status name the lost rank.
 */
#include "gpu.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static void expect(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "expected %s; the last error: %s\n", what, ferry_last_error());
    _Exit(1);
}

int main(void)
{
    char rendezvous[64];
    snprintf(rendezvous, sizeof rendezvous, "@ferry-killed-peer-%d", getpid());
    const pid_t child = fork(); /* before the driver starts, which a child could not use */
    expect(child >= 0, "a child");
    setenv("FERRY_RENDEZVOUS", rendezvous, 1);
    setenv("FERRY_SIZE", "2", 1);
    setenv("FERRY_RANK", child ? "0" : "1", 1);

    ferry_comm *world = NULL, *comm = NULL;
    CUdeviceptr memory = 0;
    expect(ferry_init(NULL, &world) == FERRY_OK, "a world");
    CUstream stream = use_gpu(ferry_rank(world));
    MUST(cuMemAlloc(&memory, 1024));
    void *const data = (void *)(uintptr_t)memory;
    expect(ferry_comm_on_device(world, stream, &comm) == FERRY_OK, "a device communicator");
    expect(ferry_comm_is_direct(comm), "kernels to serve it");
    expect(ferry_allreduce(comm, data, data, 256, FERRY_INT32, FERRY_SUM) == FERRY_OK, "a call");
    expect(await_stream(comm, stream) == FERRY_OK, "the first call to end well");

    if (!child) {
        (void)ferry_recv(world, NULL, 0, FERRY_BYTE, 0, 0, NULL);
        raise(SIGKILL);
    }
    expect(ferry_allreduce(comm, data, data, 256, FERRY_INT32, FERRY_SUM) == FERRY_OK, "a call");
    (void)ferry_send(world, NULL, 0, FERRY_BYTE, 1, 0);
    MUST(cuStreamSynchronize(stream));
    int lost = -1, how = 0;
    expect(ferry_comm_status(comm, &lost) == FERRY_ERR_PEER_LOST && lost == 1, "rank 1 to be lost");
    printf("%s\n", ferry_last_error());
    expect(ferry_finalize(world) == FERRY_OK, "the world to end");
    expect(waitpid(child, &how, 0) == child && WIFSIGNALED(how), "the child to have been killed");
    MUST(cuMemFree(memory));
    return 0;
}
