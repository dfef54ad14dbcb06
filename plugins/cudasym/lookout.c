/* The thread that watches the peers' pipes and processes. */
#include "lookout.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

static void *watch(void *argument)
{
    enum { QUIT = 2 * RANKS_MAX };
    const lookout *const self = argument;
    struct pollfd watched[QUIT + 1] = {[QUIT] = {.fd = self->quit, .events = POLLIN}};
    for (int i = 0; i < QUIT; i++) {
        const int rank = i % RANKS_MAX;
        const int descriptor = i < RANKS_MAX ? self->pipes[rank] : self->processes[rank];
        watched[i] = (struct pollfd){.fd = rank == self->rank ? -1 : descriptor, .events = POLLIN};
    }
    while (watched[QUIT].revents == 0) {
        if (poll(watched, QUIT + 1, -1) < 0)
            continue;
        for (int i = 0; i < QUIT; i++) {
            if (watched[i].revents == 0)
                continue;
            watched[i].fd = -1;
            atomic_fetch_or(self->gone, 1U << i % RANKS_MAX);
            if (i >= RANKS_MAX)
                atomic_fetch_or(self->dead, 1U << i % RANKS_MAX);
        }
    }
    return NULL;
}

/* The program's signals are not for this thread. */
static ferry_status start_thread(lookout *self)
{
    self->quit = eventfd(0, EFD_CLOEXEC);
    if (self->quit < 0)
        return core->error(FERRY_ERR_RESOURCE, "cannot make a descriptor: %s", strerror(errno));
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int error = pthread_create(&self->thread, NULL, watch, self);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    self->watching = error == 0;
    return error ? core->error(FERRY_ERR_RESOURCE, "cannot start a thread: %s", strerror(error))
                 : FERRY_OK;
}

/* Takes over `mine`, which is -1 if it could not be made. */
static ferry_status share(const team *all, int mine, int descriptors[RANKS_MAX])
{
    ferry_status status =
        team_vote(all, mine >= 0 ? FERRY_OK
                                 : core->error(FERRY_ERR_RESOURCE, "cannot make a descriptor: %s",
                                               strerror(errno)));
    if (status == FERRY_OK)
        status = team_share_descriptors(all, mine, descriptors);
    descriptors[all->rank] = mine;
    return status;
}

/* Where the system has no such descriptor, a rank that goes is taken for dead. */
static int describe_process(int own_pipe)
{
    const int process = (int)syscall(SYS_pidfd_open, getpid(), 0);
    return process >= 0 ? process : fcntl(own_pipe, F_DUPFD_CLOEXEC, 0);
}

ferry_status lookout_start(lookout *self, const team *all, _Atomic uint32_t *gone,
                           _Atomic uint32_t *dead)
{
    *self = (lookout){.quit = -1, .rank = all->rank, .gone = gone, .dead = dead};
    memset(self->pipes, -1, sizeof self->pipes);
    memset(self->flags, -1, sizeof self->flags);
    memset(self->processes, -1, sizeof self->processes);
    int ends[2] = {-1, -1};
    self->open = pipe2(ends, O_CLOEXEC) == 0;
    self->lifeline = ends[1];
    TRY(share(all, ends[0], self->pipes));
    TRY(share(all, eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), self->flags));
    TRY(share(all, describe_process(ends[0]), self->processes));
    return team_vote(all, start_thread(self));
}

/* Whether it is readable, or closed at the other end, within that time. -1 never is. */
static bool signals(int descriptor, int milliseconds)
{
    struct pollfd watched = {.fd = descriptor, .events = POLLIN};
    int ready = 0;
    while ((ready = poll(&watched, 1, milliseconds)) < 0 && errno == EINTR)
        continue;
    return ready > 0;
}

/* A visitor that dies leaves its flag raised. */
int lookout_find_visitor(const lookout *self)
{
    for (int rank = 0; self->open && rank < RANKS_MAX; rank++)
        if (signals(self->flags[rank], 0) && !signals(self->processes[rank], 0) &&
            !signals(self->pipes[rank], 1))
            return rank;
    return -1;
}

void lookout_leave(lookout *self)
{
    if (!self->open || self->lifeline < 0)
        return;
    /* A byte says it too, since a child of fork() may be holding the pipe open. */
    while (write(self->lifeline, "", 1) < 0 && errno == EINTR)
        continue;
    close(self->lifeline);
    self->lifeline = -1;
}

void lookout_stop(lookout *self)
{
    if (!self->open)
        return;
    lookout_leave(self);
    if (self->watching) {
        (void)eventfd_write(self->quit, 1);
        pthread_join(self->thread, NULL);
    }
    if (self->quit >= 0)
        close(self->quit);
    team_close_descriptors(self->pipes);
    team_close_descriptors(self->flags);
    team_close_descriptors(self->processes);
    *self = (lookout){0};
}

int lookout_begin_visit(const lookout *self)
{
    if (!self->open) /* a lone rank */
        return -1;
    (void)eventfd_write(self->flags[self->rank], 1);
    for (int rank = 0; rank < RANKS_MAX; rank++)
        if (signals(self->pipes[rank], 0))
            return rank;
    return -1;
}

void lookout_end_visit(const lookout *self)
{
    eventfd_t raised = 0;
    if (self->open)
        (void)eventfd_read(self->flags[self->rank], &raised);
}
