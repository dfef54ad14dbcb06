/* The thread that watches the peers' pipes. */
#include "lookout.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static void *watch(void *argument)
{
    const lookout *const self = argument;
    struct pollfd pipes[RANKS_MAX];
    for (int rank = 0; rank < RANKS_MAX; rank++)
        pipes[rank] = (struct pollfd){.fd = self->pipes[rank], .events = POLLIN};
    while (pipes[self->rank].fd >= 0) {
        if (poll(pipes, RANKS_MAX, -1) < 0)
            continue;
        for (int rank = 0; rank < RANKS_MAX; rank++) {
            if (pipes[rank].revents == 0)
                continue;
            pipes[rank].fd = -1;
            if (rank != self->rank)
                atomic_fetch_or(self->gone, 1U << rank);
        }
    }
    return NULL;
}

/* The program's signals are not for this thread. */
static ferry_status start_thread(lookout *self)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int error = pthread_create(&self->thread, NULL, watch, self);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    self->watching = error == 0;
    return error ? core->error(FERRY_ERR_RESOURCE, "cannot start a thread: %s", strerror(error))
                 : FERRY_OK;
}

ferry_status lookout_start(lookout *self, const team *all, _Atomic uint32_t *gone)
{
    *self = (lookout){.rank = all->rank, .gone = gone};
    memset(self->pipes, -1, sizeof self->pipes);
    int ends[2] = {-1, -1};
    self->open = pipe2(ends, O_CLOEXEC) == 0;
    self->lifeline = ends[1];
    ferry_status status =
        team_vote(all, self->open ? FERRY_OK
                                  : core->error(FERRY_ERR_RESOURCE, "cannot make a pipe: %s",
                                                strerror(errno)));
    if (status == FERRY_OK)
        status = team_share_descriptors(all, ends[0], self->pipes);
    self->pipes[all->rank] = ends[0];
    return status == FERRY_OK ? team_vote(all, start_thread(self)) : status;
}

void lookout_stop(lookout *self)
{
    if (!self->open)
        return;
    /* A byte says it too, since a child of fork() may be holding the pipe open. */
    while (write(self->lifeline, "", 1) < 0 && errno == EINTR)
        continue;
    close(self->lifeline);
    if (self->watching)
        pthread_join(self->thread, NULL);
    team_close_descriptors(self->pipes);
    *self = (lookout){0};
}
