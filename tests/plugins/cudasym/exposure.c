/* Which buffers peers use as they are, and windows over the program's own memory. An allreduce
 * stores one vector for each rank where they do, and three where it goes through scratch. */
#include "standin/probes.h"
#include "sums.h"

enum { COUNT = 40000, PIECE_BYTES = 1 << 16, PIECES = 4 };

#define BARRIERS FEW_THREADS "cudasym.allreduce = RSxLD_AGxST\ncudasym.scratch = 64K\n"

static size_t vectors_stored_since(size_t before)
{
    const size_t vector = COUNT * sizeof(int32_t);
    job_meet();
    return (standin_stored_bytes() - before + vector / 2) / vector;
}

/* How many vectors this process stores in a correct sum. */
static size_t passes_of_a_sum(const gpu_rank *self, int32_t *data)
{
    const size_t before = standin_stored_bytes();
    job_meet();
    fill(self, data, COUNT, 1);
    CHECK_OK(sum(self, data, COUNT));
    expect(self, data, COUNT, ferry_size(self->comm));
    return vectors_stored_since(before);
}

/* And in a group's message from rank 0 to rank 1. */
static size_t passes_of_a_message(const gpu_rank *self)
{
    const size_t before = standin_stored_bytes();
    job_meet();
    fill(self, self->data, COUNT, job_rank() + 3);
    CHECK_OK(ferry_group_start(self->comm));
    CHECK_OK(job_rank() == 0 ? ferry_send(self->comm, self->data, COUNT, FERRY_INT32, 1, 0)
                             : ferry_recv(self->comm, self->data, COUNT, FERRY_INT32, 0, 0, NULL));
    CHECK_OK(ferry_group_end(self->comm));
    expect(self, self->data, COUNT, 3);
    return vectors_stored_since(before);
}

/* Each rank gets the second half of its peer's window into its first, and then puts that back. */
static void expect_gets_and_puts(const gpu_rank *self, ferry_window *window)
{
    int32_t *const data = ferry_window_base(window);
    const size_t half = COUNT / 2, bytes = half * sizeof *data;
    const int peer = 1 - job_rank();
    fill(self, data, COUNT, job_rank() + 1);
    CHECK_OK(ferry_fence(window));
    CHECK_OK(ferry_get(window, data, bytes, peer, bytes));
    CHECK_OK(ferry_fence(window));
    expect(self, data, half, peer + 1);
    fill(self, data, half, job_rank() + 5);
    CHECK_OK(ferry_put(window, data, bytes, peer, bytes));
    CHECK_OK(ferry_fence(window));
    expect(self, data + half, half, peer + 5);
}

static void expose(const gpu_rank *self, int32_t *data, size_t passes)
{
    const size_t objects = standin_living_objects();
    ferry_window *window = NULL;
    fill(self, data, COUNT, 7);
    CHECK_OK(ferry_window_expose(self->comm, data, COUNT * sizeof *data, &window));
    CHECK(ferry_window_base(window) == data);
    expect(self, data, COUNT, 7);
    CHECK_EQUAL(passes_of_a_sum(self, data), passes);
    expect_gets_and_puts(self, window);
    CHECK_OK(ferry_window_free(window));
    CHECK_EQUAL(standin_living_objects(), objects);
    CHECK_EQUAL(passes_of_a_sum(self, data), 3);
}

/* The window is a part of it, at another place on each rank, as with a caching allocator. */
static void processes_share_an_allocation(ferry_comm *world)
{
    const gpu_rank self = attach(world, COUNT + 200);
    expose(&self, self.data + 100 * (job_rank() + 1), 1);
    CHECK_CUDA(cuMemFree((uintptr_t)self.data));
}

/* As PyTorch's expandable segments are. */
static int32_t *map_pieces(CUmemAllocationHandleType sharing)
{
    const CUmemLocation gpu = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = job_rank()};
    const CUmemAllocationProp kind = {
        .type = CU_MEM_ALLOCATION_TYPE_PINNED, .requestedHandleTypes = sharing, .location = gpu};
    const CUmemAccessDesc access = {gpu, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUdeviceptr start = 0;
    CHECK_CUDA(cuMemAddressReserve(&start, (size_t)PIECES * PIECE_BYTES, 0, 0, 0));
    for (size_t piece = 0; piece < PIECES; piece++) {
        CUmemGenericAllocationHandle handle = 0;
        CHECK_CUDA(cuMemCreate(&handle, PIECE_BYTES, &kind, 0));
        CHECK_CUDA(cuMemMap(start + piece * PIECE_BYTES, PIECE_BYTES, 0, handle, 0));
        CHECK_CUDA(cuMemSetAccess(start + piece * PIECE_BYTES, PIECE_BYTES, &access, 1));
        CHECK_CUDA(cuMemRelease(handle));
    }
    return (int32_t *)(uintptr_t)start;
}

static void processes_share_virtual_memory(ferry_comm *world)
{
    const gpu_rank self = attach(world, COUNT);
    int32_t *const pieces = map_pieces(CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
    expose(&self, pieces + 12000 * (job_rank() + 1), 1);
    expose(&self, job_rank() == 0 ? self.data : pieces, 1);
}

static void memory_that_cannot_be_shared_is_mirrored(ferry_comm *world)
{
    const gpu_rank self = attach(world, COUNT);
    expose(&self, job_rank() == 0 ? self.data : map_pieces(CU_MEM_HANDLE_TYPE_NONE), 3);
    CHECK(job_has_logged("the ranks cannot share a window's memory"));
}

static void a_rank_may_expose_nothing(ferry_comm *world)
{
    const gpu_rank self = attach(world, COUNT);
    const bool gives = job_rank() == 1;
    ferry_window *window = NULL;
    fill(&self, self.data, COUNT, job_rank());
    CHECK_OK(ferry_window_expose(self.comm, gives ? self.data : NULL, gives ? 64 : 0, &window));
    CHECK_OK(ferry_fence(window));
    if (!gives)
        CHECK_OK(ferry_get(window, self.data, 64, 1, 0));
    CHECK_OK(ferry_window_free(window));
    expect(&self, self.data, 16, 1);
}

static void host_memory_is_refused(ferry_comm *world)
{
    const gpu_rank self = attach(world, COUNT);
    int32_t on_host[16];
    ferry_window *window = NULL;
    CHECK_ERROR(ferry_window_expose(self.comm, job_rank() ? on_host : self.data, 64, &window),
                FERRY_ERR_ARGUMENT, "not all memory that this GPU can reach");
}

static void a_timeout_leaves_windows_shared(ferry_comm *world)
{
    const gpu_rank self = attach(world, COUNT);
    ferry_window *window = NULL;
    CHECK_OK(ferry_window_create(self.comm, COUNT * sizeof *self.data, &window));
    CHECK_EQUAL(passes_of_a_sum(&self, ferry_window_base(window)), 1);
}

/* Both ranks' stores count here. */
static void sum_in_plain_memory(ferry_comm *world)
{
    const gpu_rank self = attach(world, COUNT);
    CHECK_EQUAL(passes_of_a_sum(&self, self.data), 2);
    CHECK_EQUAL(passes_of_a_message(&self), 1);
    ferry_window *window = NULL;
    CHECK_OK(ferry_window_expose(self.comm, self.data, COUNT * sizeof *self.data, &window));
    expect_gets_and_puts(&self, window);
}

/* Rank 0 comes to reach rank 1's memory, which is all that the message needs; then both do. */
static void enable_peer_access_in_turn(ferry_comm *world)
{
    const gpu_rank self = attach(world, COUNT);
    CUcontext peer = NULL;
    CHECK_CUDA(cuDevicePrimaryCtxRetain(&peer, 1 - job_rank()));
    for (int enabled = 0; enabled <= 2; enabled++) {
        if (enabled == job_rank() + 1)
            CHECK_CUDA(cuCtxEnablePeerAccess(peer, 0));
        CHECK_EQUAL(passes_of_a_sum(&self, self.data), enabled == 2 ? 2 : 6);
        CHECK_EQUAL(passes_of_a_message(&self), enabled > 0 ? 1 : 2);
    }
}

static void threads_use_plain_memory_as_it_is(void)
{
    job_run((job){
        .body = enable_peer_access_in_turn, .ranks = 2, .threads = true, .settings = BARRIERS});
    setenv("GPU_TEST_SHARE", "on", 1);
    job_run((job){.body = sum_in_plain_memory, .ranks = 2, .threads = true, .settings = BARRIERS});
}

int main(int argc, char **argv)
{
#define PAIR .ranks = 2, .settings = BARRIERS
    const test_case tests[] = {
        TEST_JOB(processes_share_an_allocation, PAIR),
        TEST_JOB(processes_share_virtual_memory, PAIR),
        TEST_JOB(memory_that_cannot_be_shared_is_mirrored, PAIR, .captured = true),
        TEST_JOB(a_rank_may_expose_nothing, PAIR),
        TEST_JOB(host_memory_is_refused, PAIR),
        TEST_JOB(a_timeout_leaves_windows_shared, PAIR "timeout = 60s"),
        TEST(threads_use_plain_memory_as_it_is), /* last, since no fork may follow the driver's
                                                    start */
    };
    return test_main(tests, LENGTH(tests), argc, argv);
}
