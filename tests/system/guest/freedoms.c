/* What a program may do to its own process after ferry_init(), while its world goes on. The ranks
 * come from a launcher, and the environment names the backend. */
#include "harness.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static void go_on_after(void (*action)(void))
{
    ferry_comm *world;
    CHECK_OK(ferry_init(NULL, &world));
    CHECK(ferry_size(world) > 1);
    exercise(world);
    action();
    /* A rank that now looks dead has time to be reported, while the others wait for it. */
    for (int rank = 0; rank < ferry_size(world); rank++) {
        pause_for(rank == ferry_rank(world) ? 0.4 : 0);
        CHECK_OK(ferry_barrier(world));
    }
    exercise(world);
    CHECK_OK(ferry_comm_status(world, NULL));
    CHECK_OK(ferry_finalize(world));
}

/* The kernel refuses this if some thread has a filter of its own. */
static void filter_all_threads(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_times, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
    };
    const struct sock_fprog filter = {LENGTH(rules), rules};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK_EQUAL(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter),
                0);
    CHECK(syscall(SYS_times, NULL) == -1 && errno == EPERM);
}

/* Closing any copy of a descriptor drops the process's POSIX locks on its file. */
static void copy_each_descriptor(void)
{
    for (int descriptor = 0, left = count_descriptors(); left > 0 && descriptor < 1 << 20;
         descriptor++) {
        const int copy = dup(descriptor);
        CHECK(copy >= 0 ? close(copy) == 0 : errno == EBADF);
        left -= copy >= 0;
    }
}

static void seccomp(void)
{
    go_on_after(filter_all_threads);
}

static void dup_and_close(void)
{
    go_on_after(copy_each_descriptor);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {TEST(seccomp), TEST(dup_and_close)};
    return test_main(tests, LENGTH(tests), argc, argv);
}
