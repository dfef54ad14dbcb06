/* The calls of libc that these tests take over. */
#include "kernel.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

_Alignas(64) unsigned char in[BYTES], out[BYTES];
int reads, writes;
void (*before_read)(void), (*before_write)(void);
bool denied;
int denials;

static ssize_t kernel_copy(long call, pid_t pid, const struct iovec *local,
                           const struct iovec *remote)
{
    errno = EPERM;
    denials += denied;
    return denied ? -1 : syscall(call, pid, local, 1UL, remote, 1UL, 0UL);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved */
FERRY_API ssize_t process_vm_readv(pid_t pid, const struct iovec *local, unsigned long locals,
                                   const struct iovec *remote, unsigned long remotes,
                                   unsigned long flags)
{
    CHECK(locals == 1 && remotes == 1 && flags == 0);
    reads++;
    if (before_read)
        before_read();
    return kernel_copy(SYS_process_vm_readv, pid, local, remote);
}

FERRY_API ssize_t process_vm_writev(pid_t pid, const struct iovec *local, unsigned long locals,
                                    const struct iovec *remote, unsigned long remotes,
                                    unsigned long flags)
{
    CHECK(locals == 1 && remotes == 1 && flags == 0);
    writes++;
    if (before_write)
        before_write();
    return kernel_copy(SYS_process_vm_writev, pid, local, remote);
}

/* UCX 1.13 takes this call over, and loses its fifth argument. */
FERRY_API void *mremap(void *address, size_t old_bytes, size_t new_bytes, int flags, ...)
{
    (void)address, (void)old_bytes, (void)new_bytes;
    CHECK(!(flags & MREMAP_FIXED));
    return MAP_FAILED;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

ferry_comm *join(const char *settings)
{
    prctl(PR_SET_PTRACER, getppid()); /* where Yama is on, it would keep siblings apart */
    ferry_comm *const world = job_join(settings);
    reads = writes = denials = 0;
    memset(in, ferry_rank(world) + 1, BYTES);
    return world;
}
