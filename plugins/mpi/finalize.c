/* Keeps closed links until they are finished, and finalizes MPI when the process exits.
 *
 * MPI_Finalize waits for every rank, so it is called only once every peer is known to have closed
 * every link. Otherwise the job is aborted, since the peers would wait for this rank for ever. */
#include "finalize.h"

#include "epochs.h"
#include "launcher.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static atomic_bool finalized;
static _Atomic pid_t starter; /* the process that must finalize MPI, or 0 if the program does */
static atomic_bool lines_up;  /* decided at the start, since a rank may change its environment */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* over all that follows */
static mpi_link *retired;
static int open_links;
static void *abandoned;
static bool exiting, out_of_patience;
static int exit_status;

bool ending_is_finalized(void)
{
    return atomic_load_explicit(&finalized, memory_order_relaxed);
}

static void sweep(void)
{
    for (mpi_link **at = &retired; *at;) {
        mpi_link *link = *at;
        if (link_is_finished(link)) {
            *at = link->next_retired;
            link_free(link);
        } else {
            at = &link->next_retired;
        }
    }
}

void ending_sweep(void)
{
    if (ending_is_finalized() || pthread_mutex_trylock(&lock) != 0)
        return;
    sweep();
    pthread_mutex_unlock(&lock);
}

/* The peers of a sound world may work on for as long as they like; those of a failed one may never
 * come. Returns whether all links are finished. */
static bool finish_retired(void)
{
    const int64_t start = clock_now();
    for (sweep(); retired && !out_of_patience; sweep()) {
        for (const mpi_link *link = retired; link; link = link->next_retired)
            if (link->failed && link->exit_timeout && clock_now() - start > link->exit_timeout)
                out_of_patience = true;
        clock_pause(start);
    }
    return !retired;
}

static void finalize(void)
{
    if (getpid() != starter || ending_is_finalized())
        return;
    /* The connection to the launcher is MPI's now, and no one else may say goodbye on it. */
    unsetenv("PMI_FD");
    pthread_mutex_lock(&lock);
    exiting = true;
    const bool safe = open_links == 0 && !abandoned && finish_retired();
    pthread_mutex_unlock(&lock);
    if (safe)
        MPI_Finalize();
}

static void on_process_exit(int status, void *unused)
{
    (void)unused;
    exit_status = status;
    finalize();
}

void ending_finalize_at_exit(void)
{
    starter = getpid();
    lines_up = launcher_is_pmi_across_hosts();
    (void)on_exit(on_process_exit, NULL);
}

/* Most launchers end the job by themselves when a rank exits unfinalized, but not all. This runs
 * after every exit handler, any of which may still have finalized a world. */
__attribute__((destructor)) static void abort_unless_finalized(void)
{
    if (getpid() != starter || ending_is_finalized())
        return;
    (void)fputs(open_links > 0 ? "ferry: a rank exits without ferry_finalize, which ends the job\n"
                               : "ferry: a rank exits after a failure, and the others have not "
                                 "finalized within mpi.exit_timeout, which ends the job\n",
                stderr);
    (void)fflush(NULL);
    MPI_Abort(MPI_COMM_WORLD, exit_status != 0 ? exit_status : EXIT_FAILURE);
}

/* Over TCP, MPICH 4 exchanges a last word with each peer, and then stops listening. So it hangs if
 * one rank answers before it has asked. All ranks therefore leave MPI alone before any goes on. */
static void line_up_for_finalize(void)
{
    MPI_Request request = MPI_REQUEST_NULL;
    int done = 0;
    int code = MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (const int64_t start = clock_now(); code == MPI_SUCCESS && !done; clock_pause(start))
        code = MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    for (const int64_t start = clock_now(); clock_now() - start < 200L * MILLISECOND;)
        clock_pause(start);
}

static int on_finalize(MPI_Comm self, int key, void *value, void *extra)
{
    (void)self, (void)key, (void)value, (void)extra;
    pthread_mutex_lock(&lock);
    finish_retired();
    epochs_close(NULL);
    if (getpid() == starter && lines_up)
        line_up_for_finalize();
    finalized = true;
    pthread_mutex_unlock(&lock);
    return MPI_SUCCESS;
}

/* MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF. */
void ending_watch_finalize(void)
{
    int key = 0;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_finalize, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    MPI_Comm_free_keyval(&key);
}

void ending_enrol(void)
{
    pthread_mutex_lock(&lock);
    open_links++;
    pthread_mutex_unlock(&lock);
}

void ending_retire(mpi_link *link)
{
    pthread_mutex_lock(&lock);
    open_links--;
    link->next_retired = retired;
    retired = link;
    if (!ending_is_finalized())
        sweep();
    const bool overdue = exiting;
    pthread_mutex_unlock(&lock);
    /* The program ends its world in an exit handler that runs after this file's. */
    if (overdue)
        finalize();
}

void ending_abandon(void *memory)
{
    pthread_mutex_lock(&lock);
    abandoned = memory;
    pthread_mutex_unlock(&lock);
}
