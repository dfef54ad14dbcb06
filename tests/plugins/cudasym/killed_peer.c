/* Two processes, of which one is killed while the other's kernel waits for it. No timeout is set,
 * and the survivor sits in the driver, yet its kernel must end and its status name the lost rank.
 */
#include "gpu.h"
#include "harness.h"

#include <signal.h>

static void a_killed_peer_ends_the_kernel(ferry_comm *world)
{
    CUstream stream = use_gpu(ferry_rank(world));
    ferry_comm *comm = NULL;
    CHECK_OK(ferry_comm_on_device(world, stream, &comm));
    CHECK(ferry_comm_is_direct(comm));
    CUdeviceptr memory = 0;
    CHECK_CUDA(cuMemAlloc(&memory, 1024));
    void *const data = (void *)(uintptr_t)memory;
    CHECK_OK(ferry_allreduce(comm, data, data, 256, FERRY_INT32, FERRY_SUM));
    CHECK_OK(await_stream(comm, stream));

    if (ferry_rank(world) == 1) {
        (void)ferry_recv(world, NULL, 0, FERRY_BYTE, 0, 0, NULL);
        raise(SIGKILL);
    }
    CHECK_OK(ferry_allreduce(comm, data, data, 256, FERRY_INT32, FERRY_SUM));
    (void)ferry_send(world, NULL, 0, FERRY_BYTE, 1, 0);
    CHECK_CUDA(cuStreamSynchronize(stream));
    int lost = -1;
    CHECK(ferry_comm_status(comm, &lost) == FERRY_ERR_PEER_LOST && lost == 1);
    CHECK_CUDA(cuMemFree(memory));
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST_JOB(a_killed_peer_ends_the_kernel, .ranks = 2, .killed = 1 << 1)};
    return test_main(tests, LENGTH(tests), argc, argv);
}
