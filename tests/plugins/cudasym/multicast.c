/* A communicator's multicast group: all windows share it, and it outlasts a rank that leaves. */
#include "standin/probes.h"
#include "sums.h"

#include <signal.h>

enum { COUNT = 4096, HAS_LEFT = 0 };

#define SWITCH FEW_THREADS "cudasym.allreduce = RSxLDMC_AGxSTMC\ncudasym.scratch = 64K"

static void allow_one_group(void)
{
    setenv("STANDIN_GROUPS", "1", 1);
}

static ferry_status sum_floats(const gpu_rank *self, void *data)
{
    return ferry_allreduce(self->comm, data, data, COUNT, FERRY_FLOAT32, FERRY_SUM);
}

/* A rank stores a third of the vector in three copies, and through scratch twice more. */
static void sum_in_the_switch(const gpu_rank *self, const ferry_window *window)
{
    const int32_t one = 0x3f800000, three = 0x40400000;
    const size_t before = standin_stored_bytes();
    fill(self, ferry_window_base(window), COUNT, one);
    CHECK_OK(sum_floats(self, ferry_window_base(window)));
    expect(self, ferry_window_base(window), COUNT, three);
    CHECK(standin_stored_bytes() - before < 2 * COUNT * sizeof(float));
}

/* Windows of several sizes come and go, so that later ones must find gaps. */
static void all_windows_share_one_group(ferry_comm *world)
{
    const gpu_rank self = attach(world, COUNT);
    ferry_window *windows[4] = {NULL};
    for (size_t i = 0; i < 10; i++) {
        CHECK_OK(ferry_window_free(windows[i % 4]));
        CHECK_OK(ferry_window_create(self.comm, (i % 3 + 1) << 17, &windows[i % 4]));
    }
    for (int i = 0; i < 4; i++)
        sum_in_the_switch(&self, windows[i]);
}

/* A low-latency kernel stores before it has heard from anyone. The stand-in ends the program if
 * that reaches memory that a member has unbound. */
static void a_rank_that_leaves_stays_bound(ferry_comm *world)
{
    const gpu_rank self = attach(world, COUNT);
    if (job_rank() == 0) {
        CHECK_OK(ferry_comm_free(self.comm));
        job_signal(HAS_LEFT);
    } else {
        job_await(HAS_LEFT, 1);
        (void)sum_floats(&self, self.data);
        expect_failure(&self, FERRY_ERR_PEER_LOST, "rank 0");
    }
    job_meet();
}

/* Without progress, only the peer monitor knows. */
static void no_kernel_is_launched_at_a_dead_member(ferry_comm *world)
{
    const gpu_rank self = attach(world, COUNT);
    job_meet();
    if (job_rank() == 1)
        raise(SIGKILL);
    job_await_end(1);
    pause_for(1);
    CHECK_ERROR(sum_floats(&self, self.data), FERRY_ERR_PEER_LOST, "rank 1");
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST_JOB(all_windows_share_one_group, .ranks = 3, .settings = SWITCH,
                 .before_init = allow_one_group),
        TEST_JOB(a_rank_that_leaves_stays_bound, .ranks = 3,
                 .settings = FEW_THREADS "cudasym.allreduce = AGxLLMC_R"),
        TEST_JOB(no_kernel_is_launched_at_a_dead_member, .ranks = 3, .settings = SWITCH,
                 .killed = 1 << 1),
    };
    return test_main(tests, LENGTH(tests), argc, argv);
}
