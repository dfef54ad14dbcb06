/* Windows between hosts, with simulated_rdma.c linked in. */
#include "harness.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <ucp/api/ucp.h>

enum { PART = 100000 };

static int remote_puts, remote_atomics;

/* The plugin loads UCX, and this stands in for its function. */
__attribute__((visibility("default"))) ucs_status_ptr_t
ucp_put_nbx(ucp_ep_h ep, const void *buffer, size_t count, uint64_t remote_addr, ucp_rkey_h rkey,
            const ucp_request_param_t *param)
{
    __typeof__(ucp_put_nbx) *real;
    *(void **)&real = dlsym(dlopen("libucp.so.0", RTLD_NOW | RTLD_NOLOAD), "ucp_put_nbx");
    remote_puts++;
    return real(ep, buffer, count, remote_addr, rkey, param);
}

__attribute__((visibility("default"))) ucs_status_ptr_t
ucp_atomic_op_nbx(ucp_ep_h ep, ucp_atomic_op_t opcode, const void *buffer, size_t count,
                  uint64_t remote_addr, ucp_rkey_h rkey, const ucp_request_param_t *param)
{
    __typeof__(ucp_atomic_op_nbx) *real;
    *(void **)&real = dlsym(dlopen("libucp.so.0", RTLD_NOW | RTLD_NOLOAD), "ucp_atomic_op_nbx");
    remote_atomics++;
    return real(ep, opcode, buffer, count, remote_addr, rkey, param);
}

/* Each rank writes its part of every window, and then reads the next rank's whole. */
static void puts_between_hosts_are_remote_accesses(ferry_comm *world)
{
    const int rank = ferry_rank(world);
    const int size = ferry_size(world);
    ferry_window *window = NULL;
    unsigned char *const mine = filled(PART, rank + 1);
    unsigned char *const all = filled((size_t)size * PART, 0);
    CHECK_OK(ferry_window_create(world, (size_t)size * PART, &window));
    int elsewhere = 0;
    for (int other = 0; other < size; other++) {
        CHECK_OK(ferry_put(window, mine, PART, other, (size_t)rank * PART));
        elsewhere += ferry_host_index(world, other) != ferry_host_index(world, rank);
    }
    CHECK_OK(ferry_fence(window));
    CHECK_OK(ferry_get(window, all, (size_t)size * PART, (rank + 1) % size, 0));
    CHECK_OK(ferry_fence(window));
    for (size_t other = 0; other < (size_t)size; other++) {
        CHECK(holds_only((char *)ferry_window_base(window) + other * PART, PART, (int)other + 1));
        CHECK(holds_only(all + other * PART, PART, (int)other + 1));
    }
    CHECK_EQUAL(remote_puts, elsewhere);
    CHECK_OK(ferry_window_free(window));
    free(mine);
    free(all);
}

static void check_accumulate(ferry_comm *world, bool is_ucxs)
{
    const int size = ferry_size(world);
    ferry_window *window = NULL;
    CHECK_OK(ferry_window_allocate(world, ferry_rank(world) == 0 ? sizeof(int) : 0, &window));
    CHECK_OK(ferry_accumulate(window, &size, 1, FERRY_INT32, FERRY_SUM, 0, 0));
    CHECK_OK(ferry_fence(window));
    CHECK(ferry_rank(world) != 0 || *(int *)ferry_window_base(window) == size * size);
    CHECK_EQUAL(remote_atomics, is_ucxs);
    CHECK_OK(ferry_window_free(window));
}

/* An adapter's atomics must not meet those of a processor, which the ranks of one host use. */
static void atomics_are_ucxs_only_where_no_memory_is_shared(ferry_comm *world)
{
    __typeof__(ucp_get_version) *get_version;
    *(void **)&get_version =
        dlsym(dlopen("libucp.so.0", RTLD_NOW | RTLD_NOLOAD), "ucp_get_version");
    unsigned major, minor, release;
    get_version(&major, &minor, &release);
    const bool ucx_has_atomics = major == 1 && minor < 16;
    check_accumulate(world, ucx_has_atomics && ferry_host_count(world) == ferry_size(world));
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST_JOB(puts_between_hosts_are_remote_accesses, .hosts = "aabc"),
        TEST_JOB(atomics_are_ucxs_only_where_no_memory_is_shared, .hosts = "aab"),
        TEST_JOB(atomics_are_ucxs_only_where_no_memory_is_shared, .hosts = "abc")};
    return test_main(tests, LENGTH(tests), argc, argv);
}
