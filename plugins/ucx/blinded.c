/* A filter of system calls cannot be taken off, so it goes on a thread that does nothing else. That
 * waits from the start, since a world that fails may have run out of threads or memory. */
#include "blinded.h"

#include "unshared.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

struct blinded {
    pthread_t thread;
    pthread_barrier_t meeting; /* once `is_filtered` is set, and once `work` is */
    bool is_filtered, has_ended;
    void (*work)(void *); /* or NULL */
    void *argument;
};

static bool install_filter(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ESRCH),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog filter = {.len = sizeof steps / sizeof *steps, .filter = steps};
    return prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0 &&
           prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &filter) == 0;
}

static void *await_work(void *argument)
{
    blinded *b = argument;
    b->is_filtered = install_filter();
    pthread_barrier_wait(&b->meeting);
    pthread_barrier_wait(&b->meeting);
    if (b->work)
        b->work(b->argument);
    return NULL;
}

blinded *blinded_hire(void)
{
    blinded *b = calloc(1, sizeof *b);
    if (!b)
        return NULL;
    pthread_barrier_init(&b->meeting, NULL, 2);
    b->has_ended = unshared_thread(&b->thread, await_work, b) != 0;
    if (!b->has_ended)
        pthread_barrier_wait(&b->meeting);
    if (b->is_filtered)
        return b;
    blinded_dismiss(b);
    return NULL;
}

void blinded_run(blinded *b, void (*work)(void *), void *argument)
{
    b->work = work;
    b->argument = argument;
    pthread_barrier_wait(&b->meeting);
    pthread_join(b->thread, NULL);
    b->has_ended = true;
}

void blinded_dismiss(blinded *b)
{
    if (!b)
        return;
    if (!b->has_ended)
        blinded_run(b, NULL, NULL);
    pthread_barrier_destroy(&b->meeting);
    free(b);
}
