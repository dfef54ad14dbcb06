/* The lifetimes of a world and its operations: no memory goes away under Ferry or under Python. */
#include "core.h"

#include <unistd.h>

/* Closed worlds that arrays still point into. Each holds a reference. */
static world *lingering;

world *world_create(void)
{
    world *const w = calloc(1, sizeof *w);
    if (!w)
        return (world *)PyErr_NoMemory();
    w->references = 1;
    return w;
}

void world_release(world *w)
{
    if (--w->references == 0 && !w->handle)
        free(w);
}

bool world_is_open(const world *w)
{
    return !w->closed || refuse("the world is closed");
}

PyThreadState *world_enter(world *w)
{
    w->calls++;
    return PyEval_SaveThread();
}

void world_leave(world *w, PyThreadState *thread)
{
    PyEval_RestoreThread(thread);
    w->calls--;
}

void operation_destroy(operation *self)
{
    if (self->link)
        *self->link = self->next;
    if (self->next)
        self->next->link = self->link;
    if (self->holder)
        *self->holder = NULL;
    array_release(&self->in); /* which may run any code, so it follows the unlinking */
    array_release(&self->out);
    PyMem_Free(self->in_counts);
    PyMem_Free(self->out_counts);
    PyMem_Free(self);
}

static operation *take_ended(world *w)
{
    return atomic_exchange_explicit(&w->ended, NULL, memory_order_acquire);
}

static void release_ended(world *w)
{
    if (!atomic_load_explicit(&w->ended, memory_order_relaxed))
        return;
    w->calls++; /* so that no other thread finalizes meanwhile, and destroys them too */
    for (operation *each = take_ended(w), *next; each; each = next) {
        next = each->next_ended;
        operation_destroy(each);
    }
    w->calls--;
}

operation *operation_create(world *w)
{
    release_ended(w);
    operation *const self = PyMem_Calloc(1, sizeof *self);
    if (!self)
        return (operation *)PyErr_NoMemory();
    self->world = w;
    return self;
}

void operation_enlist(operation *self)
{
    world *const w = self->world;
    self->link = &w->operations;
    self->next = w->operations;
    if (self->next)
        self->next->link = &self->next;
    w->operations = self;
}

static void note_end(void *context, const ferry_message *got)
{
    (void)got;
    operation *const self = context;
    self->request = NULL;
    _Atomic(operation *) *const ended = &self->world->ended;
    self->next_ended = atomic_load_explicit(ended, memory_order_relaxed);
    while (!atomic_compare_exchange_weak_explicit(ended, &self->next_ended, self,
                                                  memory_order_release, memory_order_relaxed))
        continue;
}

void operation_detach(operation *self)
{
    if (self->holder)
        *self->holder = NULL;
    self->holder = NULL;
    if (self->is_detached)
        return;
    self->is_detached = true;
    ferry_detach(self->request, note_end, self);
}

static void release_all(world *w)
{
    (void)take_ended(w);
    while (w->operations)
        operation_destroy(w->operations);
}

static ferry_status finalize(world *w)
{
    ferry_comm *const handle = w->handle;
    w->handle = NULL;
    PyThreadState *const thread = PyEval_SaveThread();
    const ferry_status status = ferry_finalize(handle);
    PyEval_RestoreThread(thread);
    return status;
}

/* What ferry_finalize() does for detached operations, where that must be put off: peers may be
 * waiting for them, and nothing would move them later. */
static void finish_operations(world *w)
{
    ferry_lock(w->handle);
    for (const operation *each = w->operations; each; each = each->next)
        if (each->is_receive && each->request)
            (void)ferry_withdraw(each->request);
    ferry_unlock(w->handle);

    ferry_request *idle; /* a wait for it moves them, and ends only with a failure or the timeout */
    if (ferry_compound_begin(w->handle, &idle) != FERRY_OK)
        return;
    for (bool failed = false; w->operations && !failed; release_ended(w)) {
        PyThreadState *const thread = PyEval_SaveThread();
        failed = ferry_await(idle, 0.001);
        PyEval_RestoreThread(thread);
    }
    ferry_compound_close(idle);
}

PyObject *world_close(world *w)
{
    if (w->closed)
        Py_RETURN_NONE;
    w->closed = true;
    while (w->calls > 0) { /* waits give up at the end of their slice */
        PyThreadState *const thread = PyEval_SaveThread();
        (void)usleep(1000);
        PyEval_RestoreThread(thread);
    }
    for (operation *each = w->operations; each; each = each->next)
        operation_detach(each);
    if (w->exports > 0)
        finish_operations(w);
    if (w->exports > 0) {
        (void)ferry_watch_thread(w->handle, false);
        w->references++;
        w->next_lingering = lingering;
        lingering = w;
        Py_RETURN_NONE;
    }
    const ferry_status status = finalize(w);
    char text[1024];
    (void)snprintf(text, sizeof text, "%s", ferry_last_error());
    release_all(w);
    return status == FERRY_OK ? Py_NewRef(Py_None) : raise_status(status, text, -1);
}

static void finalize_late(ferry_status status)
{
    if (status == FERRY_ERR_MISMATCH) /* nobody is left to catch an exception */
        (void)fprintf(stderr, "ferry: %s\n", ferry_last_error());
}

void world_drop_export(world *w)
{
    if (--w->exports > 0)
        return;
    for (world **link = &lingering; *link; link = &(*link)->next_lingering) {
        if (*link != w)
            continue;
        *link = w->next_lingering;
        finalize_late(finalize(w));
        release_all(w);
        world_release(w);
        return;
    }
}

void world_finalize_lingering(void)
{
    for (; lingering; lingering = lingering->next_lingering)
        finalize_late(ferry_finalize(lingering->handle));
}
