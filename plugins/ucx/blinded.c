/* A filter of system calls cannot be taken off, so it goes on a thread that then ends. */
#include "blinded.h"

#include "unshared.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

typedef struct {
    void (*work)(void *);
    void *argument;
} errand;

static void *run_filtered(void *argument)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ESRCH),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog filter = {.len = sizeof steps / sizeof *steps, .filter = steps};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0)
        (void)prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &filter);
    const errand *given = argument;
    given->work(given->argument);
    return NULL;
}

void blinded_run(void (*work)(void *), void *argument)
{
    pthread_t thread;
    errand given = {work, argument};
    if (unshared_thread(&thread, run_filtered, &given) == 0)
        pthread_join(thread, NULL);
    else
        work(argument);
}
