/* The type Comm: making, asking and freeing communicators. */
#include "core.h"

#include <structmember.h>

PyTypeObject *comm_type;

static PyObject *wrap(world *w, ferry_comm *handle, PyObject *stream)
{
    if (!handle)
        Py_RETURN_NONE;
    comm_object *const self = (comm_object *)PyType_GenericAlloc(comm_type, 0);
    if (!self)
        return NULL;
    w->references++;
    self->world = w;
    self->handle = handle;
    self->rank = ferry_rank(handle);
    self->size = ferry_size(handle);
    self->stream = Py_NewRef(stream);
    return &self->base;
}

/* ---- Starting a world ---- */

typedef struct {
    PyObject *function;
    size_t ranks;
    PyThreadState *thread;
} exchange;

/* An exception stays set, and so takes the place of Ferry's error. */
static int call_exchange(const void *mine, void *all, size_t bytes, void *context)
{
    exchange *const self = context;
    PyEval_RestoreThread(self->thread);
    PyObject *const given =
        PyErr_Occurred() ? NULL : PyBytes_FromStringAndSize(mine, (Py_ssize_t)bytes);
    PyObject *const joined =
        given ? PyObject_CallFunctionObjArgs(self->function, given, NULL) : NULL;
    const bool good = joined && PyBytes_Size(joined) == (Py_ssize_t)(bytes * self->ranks);
    if (good)
        memcpy(all, PyBytes_AsString(joined), bytes * self->ranks);
    Py_XDECREF(given);
    Py_XDECREF(joined);
    self->thread = PyEval_SaveThread();
    return good ? 0 : -1;
}

PyObject *comm_init(PyObject *module, PyObject *args)
{
    (void)module;
    ferry_options options = {.size = sizeof options, .thread_level = FERRY_THREAD_MULTIPLE};
    exchange through;
    int watched;
    if (!PyArg_ParseTuple(args, "siizOzzp", &options.settings, &options.rank, &options.ranks,
                          &options.group, &through.function, &options.address, &options.secret,
                          &watched))
        return NULL;
    if (through.function != Py_None) {
        through.ranks = (size_t)options.ranks;
        options.exchange = call_exchange;
        options.exchange_context = &through;
    }
    world *const w = world_create();
    if (!w)
        return NULL;
    through.thread = PyEval_SaveThread();
    const ferry_status status = ferry_init(&options, &w->handle);
    if (status == FERRY_OK && !watched)
        (void)ferry_watch_thread(w->handle, false);
    PyEval_RestoreThread(through.thread);
    PyObject *self = NULL;
    if (!PyErr_Occurred())
        self = status == FERRY_OK ? wrap(w, w->handle, Py_None) : raise_last(status, NULL);
    world_release(w);
    return self;
}

/* With 0 ranks it shrinks. */
static PyObject *comm_go_on(comm_object *self, PyObject *args)
{
    ferry_options options = {.size = sizeof options};
    int ranks, watched;
    double seconds;
    if (!PyArg_ParseTuple(args, "idzzp", &ranks, &seconds, &options.address, &options.secret,
                          &watched) ||
        !comm_is_open(self))
        return NULL;
    world *const w = world_create();
    if (!w)
        return NULL;
    ferry_status status;
    CALL_FERRY(status, self,
               ranks == 0 ? ferry_shrink(self->handle, &w->handle)
                          : ferry_grow(self->handle, &options, ranks, seconds, &w->handle));
    if (status == FERRY_OK && !watched)
        (void)ferry_watch_thread(w->handle, false);
    PyObject *const next =
        status == FERRY_OK ? wrap(w, w->handle, Py_None) : raise_last(status, NULL);
    world_release(w);
    return next;
}

static PyObject *comm_lineage(comm_object *self, PyObject *unused)
{
    (void)unused;
    PyObject *const old_ranks = comm_is_open(self) ? PyList_New(self->size) : NULL;
    for (int rank = 0; old_ranks && rank < self->size; rank++)
        (void)PyList_SetItem(old_ranks, rank, PyLong_FromLong(ferry_old_rank(self->handle, rank)));
    if (!PyErr_Occurred())
        return Py_BuildValue("iN", ferry_generation(self->handle), old_ranks);
    Py_XDECREF(old_ranks);
    return NULL;
}

/* ---- Making others ---- */

static PyObject *made(comm_object *parent, ferry_status status, ferry_comm *handle,
                      PyObject *stream)
{
    return status == FERRY_OK ? wrap(parent->world, handle, stream)
                              : raise_last(status, parent->handle);
}

static PyObject *comm_split(comm_object *self, PyObject *args)
{
    int color, key;
    if (!PyArg_ParseTuple(args, "ii", &color, &key) || !comm_is_open(self))
        return NULL;
    ferry_comm *part = NULL;
    ferry_status status;
    CALL_FERRY(status, self, ferry_comm_split(self->handle, color, key, &part));
    return made(self, status, part, self->stream);
}

static PyObject *comm_create(comm_object *self, PyObject *args)
{
    Py_buffer ranks;
    int tag;
    if (!comm_is_open(self) || !PyArg_ParseTuple(args, "y*i", &ranks, &tag))
        return NULL;
    const int count = (int)((size_t)ranks.len / sizeof(int));
    ferry_comm *part = NULL;
    ferry_status status;
    CALL_FERRY(status, self, ferry_comm_create(self->handle, ranks.buf, count, tag, &part));
    PyBuffer_Release(&ranks);
    return made(self, status, part, Py_None);
}

static PyObject *comm_on_device(comm_object *self, PyObject *stream)
{
    void *const handle = PyLong_AsVoidPtr(stream);
    if (PyErr_Occurred() || !comm_is_open(self))
        return NULL;
    ferry_comm *on_device = NULL;
    ferry_status status;
    CALL_FERRY(status, self, ferry_comm_on_device(self->handle, handle, &on_device));
    return made(self, status, on_device, stream);
}

/* ---- Local calls ---- */

static PyObject *report(comm_object *self, ferry_status status)
{
    return status == FERRY_OK ? Py_NewRef(Py_None) : raise_last(status, self->handle);
}

static PyObject *comm_set_stream(comm_object *self, PyObject *stream)
{
    void *const handle = PyLong_AsVoidPtr(stream);
    if (PyErr_Occurred() || !comm_is_open(self))
        return NULL;
    ferry_status status;
    CALL_FERRY(status, self, ferry_comm_set_stream(self->handle, handle));
    if (status == FERRY_OK) {
        Py_DECREF(self->stream);
        self->stream = Py_NewRef(stream);
    }
    return report(self, status);
}

static PyObject *comm_set_timeout(comm_object *self, PyObject *limit)
{
    const double seconds = PyFloat_AsDouble(limit);
    if (PyErr_Occurred() || !comm_is_open(self))
        return NULL;
    return report(self, ferry_comm_set_timeout(self->handle, seconds));
}

static PyObject *comm_check(comm_object *self, PyObject *unused)
{
    (void)unused;
    return comm_is_open(self) ? report(self, ferry_comm_status(self->handle, NULL)) : NULL;
}

/* It also reaches a closed world that lingers, and ignores one that is gone. */
static PyObject *comm_abort(comm_object *self, PyObject *args)
{
    const char *message;
    if (!PyArg_ParseTuple(args, "s", &message))
        return NULL;
    if (self->world->handle)
        (void)ferry_abort(self->world->handle, message);
    Py_RETURN_NONE;
}

static PyObject *comm_probe(comm_object *self, PyObject *args)
{
    int source, tag;
    if (!PyArg_ParseTuple(args, "ii", &source, &tag) || !comm_is_open(self))
        return NULL;
    ferry_message got;
    got.status = ferry_iprobe(self->handle, source, tag, &got);
    return got.status == FERRY_AGAIN ? Py_NewRef(Py_None)
                                     : request_outcome(self->world, &got, true);
}

static PyObject *comm_facts(comm_object *self, PyObject *unused)
{
    (void)unused;
    if (!comm_is_open(self))
        return NULL;
    const ferry_comm *const comm = self->handle;
    return Py_BuildValue("siii", ferry_backend(comm), ferry_host_count(comm),
                         ferry_host_index(comm, self->rank), ferry_local_rank(comm, self->rank));
}

/* ---- Ending ---- */

/* While another thread is in a call, the freeing is left to the destructor. */
static void free_handle(comm_object *self)
{
    self->freed = true;
    ferry_comm *const handle = self->handle;
    if (!handle || self->calls > 0 || self->world->closed || handle == self->world->handle)
        return;
    self->handle = NULL;
    PyThreadState *const thread = world_enter(self->world);
    (void)ferry_comm_free(handle);
    world_leave(self->world, thread);
}

static PyObject *comm_close(comm_object *self, PyObject *unused)
{
    (void)unused;
    if (!self->world->closed && self->handle == self->world->handle)
        return world_close(self->world);
    free_handle(self);
    Py_RETURN_NONE;
}

static void comm_destroy(comm_object *self)
{
    free_handle(self);
    world_release(self->world);
    Py_DECREF(self->stream);
    object_free(self);
}

static PyMethodDef methods[] = {METHOD("call", call_on_arrays, METH_FASTCALL),
                                METHOD("call_on_regions", call_on_regions, METH_FASTCALL),
                                METHOD("exchange", exchange_start, METH_O),
                                METHOD("allocate", memory_allocate, METH_VARARGS),
                                METHOD("go_on", comm_go_on, METH_VARARGS),
                                METHOD("lineage", comm_lineage, METH_NOARGS),
                                METHOD("split", comm_split, METH_VARARGS),
                                METHOD("create", comm_create, METH_VARARGS),
                                METHOD("on_device", comm_on_device, METH_O),
                                METHOD("set_stream", comm_set_stream, METH_O),
                                METHOD("set_timeout", comm_set_timeout, METH_O),
                                METHOD("check", comm_check, METH_NOARGS),
                                METHOD("abort", comm_abort, METH_VARARGS),
                                METHOD("probe", comm_probe, METH_VARARGS),
                                METHOD("facts", comm_facts, METH_NOARGS),
                                METHOD("close", comm_close, METH_NOARGS),
                                {0}};
static PyMemberDef members[] = {{"rank", T_INT, offsetof(comm_object, rank), READONLY, NULL},
                                {"size", T_INT, offsetof(comm_object, size), READONLY, NULL},
                                {"stream", T_OBJECT, offsetof(comm_object, stream), READONLY, NULL},
                                {0}};
static PyType_Slot slots[] = {
    SLOT(Py_tp_dealloc, comm_destroy), {Py_tp_methods, methods}, {Py_tp_members, members}, {0}};
PyType_Spec comm_spec = {"ferry._core.Comm", sizeof(comm_object), 0, TYPE_FLAGS, slots};
