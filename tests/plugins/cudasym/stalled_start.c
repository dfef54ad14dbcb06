/* Rank 1 stops when its kernel has begun, and before rank 0's is past the first barrier. No peer
 * can touch rank 0's buffer, which is in no window: so when the world fails, its kernel must end
 * while rank 1 is still stopped.
 *
 * It needs the stand-in, whose kernels stop with their process. */
#include "pair.h"
#include "standin/probes.h"

enum { COUNT = 64 };

int main(void)
{
    const pair self = pair_start();
    CUdeviceptr memory = 0;
    MUST(cuMemAlloc(&memory, COUNT * sizeof(float)));
    void *const data = (void *)(uintptr_t)memory;
    (void)standin_drop_increments(!self.child);
    expect(ferry_allreduce(self.comm, data, data, COUNT, FERRY_FLOAT32, FERRY_SUM) == FERRY_OK,
           "a call");
    if (!self.child) {
        /* Its second increment shows that both have greeted. */
        for (unsigned increments = 0; increments < 2; usleep(1000))
            increments += standin_drop_increments(true);
        raise(SIGSTOP);
        _Exit(1);
    }

    int how = 0;
    expect(waitpid(self.child, &how, WUNTRACED) == self.child && WIFSTOPPED(how), "a stall");
    expect(cuStreamQuery(self.stream) == CUDA_ERROR_NOT_READY, "a kernel that waits");
    expect(ferry_abort(self.comm, NULL) == FERRY_OK, "an abort");
    for (const double end = seconds() + 10; cuStreamQuery(self.stream) != CUDA_SUCCESS;
         usleep(1000))
        expect(seconds() < end, "the kernel to end");
    kill(self.child, SIGKILL);
    expect(waitpid(self.child, &how, 0) == self.child, "rank 1 to end");
    expect(ferry_finalize(self.world) == FERRY_OK, "the world to end");
    return 0;
}
