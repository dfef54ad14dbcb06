/* What the kernel tells of another process, and copies to and from it. Its main thread may have
 * exited, and then its pid names a thread that has no memory and never stops. */
#ifndef INMEM_PROCESS_H
#define INMEM_PROCESS_H

#include <stdbool.h>
#include <sys/types.h>
#include <sys/uio.h>

/* As process_vm_writev() or process_vm_readv(). Returns the bytes, or the errno negated. */
ssize_t process_copy(pid_t pid, struct iovec mine, const struct iovec *theirs, bool writing);

/* Whether none of its threads can be inside a system call. In doubt, false. */
bool process_is_stopped(pid_t pid);

#endif
