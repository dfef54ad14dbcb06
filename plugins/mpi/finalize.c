/* Keeps closed instances until they are finished, and finalizes MPI when the process exits.
 *
 * A closed instance still has messages coming, which would turn up in a later communicator or stall
 * MPI_Finalize. So it is retired: drained now and then, until all its peers have closed it too.
 * MPI_Finalize waits for every rank, so it is called only once no instance is left. Otherwise the
 * job is aborted, since the peers would wait for this rank for ever. */
#include "environment.h"
#include "instance.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static _Atomic pid_t starter; /* the process that must finalize MPI, or 0 if the program does */
static atomic_bool lines_up;  /* decided at the start, since a rank may change its environment */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* over all that follows */
static mpi_instance *retired;
static int open_instances;
static void *abandoned;
static bool exiting, out_of_patience;
static int exit_status;

void finalize_free(mpi_instance *self)
{
    receive_close(self);
    requests_close(self);
    rma_disown(self);
    if (self->payloads != MPI_COMM_NULL)
        mpi.Comm_free(&self->payloads);
    if (self->packets != MPI_COMM_NULL)
        mpi.Comm_free(&self->packets);
    free(self->entry_counters);
    free(self);
}

static void sweep(void)
{
    for (mpi_instance **at = &retired; *at;) {
        mpi_instance *each = *at;
        if (progress_drain(each)) {
            *at = each->next_retired;
            finalize_free(each);
        } else {
            at = &each->next_retired;
        }
    }
}

void finalize_sweep(void)
{
    if (library_is_finalized() || pthread_mutex_trylock(&lock) != 0)
        return;
    sweep();
    pthread_mutex_unlock(&lock);
}

/* The peers of a sound world may work on for as long as they like; those of a failed one may never
 * come. Returns whether all instances are finished. */
static bool finish_retired(void)
{
    const int64_t start = core->now();
    for (sweep(); retired && !out_of_patience; sweep()) {
        for (const mpi_instance *each = retired; each; each = each->next_retired)
            if (each->failed && each->exit_timeout && core->now() - start > each->exit_timeout)
                out_of_patience = true;
        library_pause(start);
    }
    return !retired;
}

/* Over TCP, MPICH 4 exchanges a last word with each peer, and then stops listening. So it hangs if
 * one rank answers before it has asked. All ranks therefore leave MPI alone before any goes on. */
static void line_up_for_finalize(void)
{
    MPI_Request request = MPI_REQUEST_NULL;
    int done = 0;
    int code = mpi.Ibarrier(MPI_COMM_WORLD, &request);
    for (const int64_t start = core->now(); code == MPI_SUCCESS && !done; library_pause(start))
        code = mpi.Test(&request, &done, MPI_STATUS_IGNORE);
    for (const int64_t start = core->now(); core->now() - start < 200L * MILLISECOND;)
        library_pause(start);
}

static void leave_mpi(void)
{
    if (library_is_finalized())
        return;
    pthread_mutex_lock(&lock);
    finish_retired();
    rma_free_all(NULL);
    if (getpid() == starter && lines_up)
        line_up_for_finalize();
    library_finalized = true;
    pthread_mutex_unlock(&lock);
}

static void finalize(void)
{
    if (getpid() != starter || library_is_finalized())
        return;
    /* The connection to the launcher is MPI's now, and no one else may say goodbye on it. */
    unsetenv("PMI_FD");
    pthread_mutex_lock(&lock);
    exiting = true;
    const bool safe = open_instances == 0 && !abandoned && finish_retired();
    pthread_mutex_unlock(&lock);
    if (!safe)
        return;
    leave_mpi();
    mpi.Finalize();
}

static void on_process_exit(int status, void *unused)
{
    (void)unused;
    exit_status = status;
    finalize();
}

/* Most launchers end the job by themselves when a rank exits unfinalized, but not all. This runs
 * after every exit handler, any of which may still have finalized a world. */
__attribute__((destructor)) static void abort_unless_finalized(void)
{
    if (getpid() != starter || library_is_finalized())
        return;
    (void)fputs(open_instances > 0
                    ? "ferry: a rank exits without ferry_finalize, which ends the job\n"
                    : "ferry: a rank exits after a failure, and the others have not "
                      "finalized within mpi.exit_timeout, which ends the job\n",
                stderr);
    (void)fflush(NULL);
    mpi.Abort(MPI_COMM_WORLD, exit_status != 0 ? exit_status : EXIT_FAILURE);
}

static int on_finalize(MPI_Comm self, int key, void *value, void *extra)
{
    (void)self, (void)key, (void)value, (void)extra;
    leave_mpi();
    return MPI_SUCCESS;
}

/* The program may call MPI_Finalize, which begins by deleting the attributes of MPI_COMM_SELF. One
 * that is linked to Ferry's own MPI library cannot. Nor could the attribute be set there: MPICH
 * does that through MPII_Comm_set_attr, a name which that library holds for Fortran's sake. */
static void watch(void)
{
    if (!library_is_beside_ferrys()) {
        int key = 0;
        mpi.Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_finalize, &key, NULL);
        mpi.Comm_set_attr(MPI_COMM_SELF, key, NULL);
        mpi.Comm_free_keyval(&key);
    }
    if (!library_is_ours())
        return;
    starter = getpid();
    lines_up = launcher_is_pmi_across_hosts();
    (void)on_exit(on_process_exit, NULL);
}

void finalize_watch(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch);
}

void finalize_enrol(void)
{
    pthread_mutex_lock(&lock);
    open_instances++;
    pthread_mutex_unlock(&lock);
}

void finalize_retire(mpi_instance *self)
{
    pthread_mutex_lock(&lock);
    open_instances--;
    self->next_retired = retired;
    retired = self;
    if (!library_is_finalized())
        sweep();
    const bool overdue = exiting;
    pthread_mutex_unlock(&lock);
    /* The program ends its world in an exit handler that runs after this file's. */
    if (overdue)
        finalize();
}

void finalize_abandon(void *memory)
{
    pthread_mutex_lock(&lock);
    abandoned = memory;
    pthread_mutex_unlock(&lock);
}
