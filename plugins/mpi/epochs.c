/* Keeps the list of MPI windows, in the order in which they were made. */
#include "epochs.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static epoch *oldest;

epoch *epoch_create(const mpi_link *link)
{
    epoch *self = malloc(sizeof *self);
    if (self)
        *self = (epoch){.window = MPI_WIN_NULL, .link = link};
    return self;
}

/* Makes the list point at `replacement` where it points at `wanted`, which is NULL for its end. */
static void relink(const epoch *wanted, epoch *replacement)
{
    epoch **at = &oldest;
    while (*at != wanted)
        at = &(*at)->next;
    *at = replacement;
}

int epoch_open(epoch *self, MPI_Comm comm, size_t bytes, void **memory)
{
    MPI_Win window = MPI_WIN_NULL;
    const int code = MPI_Win_allocate((MPI_Aint)bytes, 1, MPI_INFO_NULL, comm, memory, &window);
    if (code != MPI_SUCCESS)
        return code;
    self->window = window;
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
    memset(*memory, 0, bytes);
    MPI_Win_sync(window);

    pthread_mutex_lock(&lock);
    relink(NULL, self);
    pthread_mutex_unlock(&lock);
    return MPI_SUCCESS;
}

static void destroy(epoch *self)
{
    if (self->window != MPI_WIN_NULL) {
        MPI_Win_unlock_all(self->window);
        MPI_Win_free(&self->window);
    }
    free(self);
}

void epoch_close(epoch *self)
{
    pthread_mutex_lock(&lock);
    if (self->window != MPI_WIN_NULL)
        relink(self, self->next);
    pthread_mutex_unlock(&lock);
    destroy(self);
}

/* Where the list points at the link's oldest, or else its end. */
static epoch **oldest_of(const mpi_link *link)
{
    epoch **at = &oldest;
    while (*at && link && (*at)->link != link)
        at = &(*at)->next;
    return at;
}

static epoch *take_oldest(const mpi_link *link)
{
    pthread_mutex_lock(&lock);
    epoch **at = oldest_of(link);
    epoch *taken = *at;
    if (taken)
        *at = taken->next;
    pthread_mutex_unlock(&lock);
    return taken;
}

bool epochs_remain(const mpi_link *link)
{
    pthread_mutex_lock(&lock);
    const bool any = *oldest_of(link) != NULL;
    pthread_mutex_unlock(&lock);
    return any;
}

void epochs_close(const mpi_link *link)
{
    for (epoch *each; (each = take_oldest(link));)
        destroy(each);
}

void epochs_disown(const mpi_link *link)
{
    pthread_mutex_lock(&lock);
    for (epoch *each = oldest; each; each = each->next)
        if (each->link == link)
            each->link = NULL;
    pthread_mutex_unlock(&lock);
}
