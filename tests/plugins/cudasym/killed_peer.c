/* Two processes, of which one is killed while the other's kernel waits for it. No timeout is set,
 * and the survivor sits in the driver, yet its kernel must end and its status name the lost rank.
 */
#include "pair.h"

int main(void)
{
    const pair self = pair_start();
    const pid_t child = self.child;
    ferry_comm *const world = self.world, *const comm = self.comm;
    CUstream stream = self.stream;
    CUdeviceptr memory = 0;
    MUST(cuMemAlloc(&memory, 1024));
    void *const data = (void *)(uintptr_t)memory;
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
