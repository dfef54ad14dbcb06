/* Watches the peers' pipes and processes. */
#include "peer_monitor.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

/* It sleeps on the first two kinds of sign, with `quit` in the place of this rank's own pipe. */
static void *watch(void *argument)
{
    enum { WATCHED = 2 * RANKS_MAX };
    const peer_monitor *const self = argument;
    struct pollfd watched[WATCHED];
    for (int i = 0; i < WATCHED; i++)
        watched[i] = (struct pollfd){self->signs[i / RANKS_MAX][i % RANKS_MAX], POLLIN, 0};
    watched[self->rank].fd = self->quit;
    watched[RANKS_MAX + self->rank].fd = -1;
    while (poll(watched, WATCHED, -1) < 0 || watched[self->rank].revents == 0) {
        for (int i = 0; i < WATCHED; i++) {
            if (watched[i].revents == 0)
                continue;
            watched[i].fd = -1;
            atomic_fetch_or(self->gone, 1U << i % RANKS_MAX);
            if (i / RANKS_MAX == HAS_DIED)
                atomic_fetch_or(self->dead, 1U << i % RANKS_MAX);
        }
    }
    return NULL;
}

static ferry_status open_own_signs(peer_monitor *self)
{
    int ends[2] = {-1, -1};
    if (pipe2(ends, O_CLOEXEC) == 0) {
        self->pipe_end = ends[1];
        self->signs[HAS_GONE][self->rank] = ends[0];
        /* Where the system has no pidfd, a rank that goes is taken for dead. */
        int *const died = &self->signs[HAS_DIED][self->rank];
        *died = (int)syscall(SYS_pidfd_open, getpid(), 0);
        if ((*died >= 0 || (*died = fcntl(ends[0], F_DUPFD_CLOEXEC, 0)) >= 0) &&
            (self->signs[ACCESSING][self->rank] = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) >= 0 &&
            (self->quit = eventfd(0, EFD_CLOEXEC)) >= 0)
            return FERRY_OK;
    }
    return core->error(FERRY_ERR_RESOURCE, "cannot make a descriptor: %s", strerror(errno));
}

ferry_status monitor_start(peer_monitor *self, const topology *all, _Atomic uint32_t *gone,
                           _Atomic uint32_t *dead)
{
    *self = (peer_monitor){
        .open = true, .rank = all->rank, .pipe_end = -1, .quit = -1, .gone = gone, .dead = dead};
    memset(self->signs, -1, sizeof self->signs);
    TRY(core->vote(all->view, open_own_signs(self)));
    for (int kind = 0; kind < SIGN_KINDS; kind++)
        TRY(topology_share_descriptors(all, all->size, self->signs[kind]));
    const ferry_status started = core->start_thread(&self->thread, "the peer monitor", watch, self);
    self->watching = started == FERRY_OK;
    return core->vote(all->view, started);
}

/* Whether it is readable, or closed at the other end, within that time. -1 never is. */
static bool is_readable(int descriptor, int milliseconds)
{
    struct pollfd watched = {.fd = descriptor, .events = POLLIN};
    int ready = 0;
    while ((ready = poll(&watched, 1, milliseconds)) < 0 && errno == EINTR)
        continue;
    return ready > 0;
}

/* A rank that dies leaves its flag raised. */
int monitor_find_accessor(const peer_monitor *self)
{
    for (int rank = 0; self->open && rank < RANKS_MAX; rank++)
        if (is_readable(self->signs[ACCESSING][rank], 0) &&
            !is_readable(self->signs[HAS_DIED][rank], 0) &&
            !is_readable(self->signs[HAS_GONE][rank], 1))
            return rank;
    return -1;
}

void monitor_leave(peer_monitor *self)
{
    if (!self->open || self->pipe_end < 0)
        return;
    /* A byte says it too, since a child of fork() may be holding the pipe open. */
    while (write(self->pipe_end, "", 1) < 0 && errno == EINTR)
        continue;
    close(self->pipe_end);
    self->pipe_end = -1;
}

void monitor_stop(peer_monitor *self)
{
    if (!self->open)
        return;
    monitor_leave(self);
    if (self->watching) {
        (void)eventfd_write(self->quit, 1);
        pthread_join(self->thread, NULL);
    }
    if (self->quit >= 0)
        close(self->quit);
    for (int kind = 0; kind < SIGN_KINDS; kind++)
        topology_close_descriptors(self->signs[kind]);
    *self = (peer_monitor){0};
}

int monitor_begin_access(const peer_monitor *self)
{
    if (!self->open) /* a lone rank */
        return -1;
    (void)eventfd_write(self->signs[ACCESSING][self->rank], 1);
    for (int rank = 0; rank < RANKS_MAX; rank++)
        if (is_readable(self->signs[HAS_GONE][rank], 0))
            return rank;
    return -1;
}

void monitor_end_access(const peer_monitor *self)
{
    eventfd_t raised = 0;
    if (self->open)
        (void)eventfd_read(self->signs[ACCESSING][self->rank], &raised);
}
