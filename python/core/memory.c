/* The type Memory: a window's memory or ferry_alloc()'s, offered as a buffer. */
#include "core.h"

#include <structmember.h>

typedef struct {
    PyObject base;
    comm_object *comm;
    ferry_window *window; /* NULL for ferry_alloc()'s */
    void *address;        /* NULL once a window is freed */
    array exposed;        /* the program's, if the window lies over one */
    Py_ssize_t bytes, exports;
} memory_object;

PyTypeObject *memory_type;

static ferry_status obtain(memory_object *self, bool is_window)
{
    if (!is_window)
        return ferry_alloc(self->comm->handle, (size_t)self->bytes, &self->address);
    ferry_comm *const comm = self->comm->handle;
    const size_t bytes = (size_t)self->bytes;
    const ferry_status status =
        self->exposed.owner ? ferry_window_expose(comm, self->exposed.address, bytes, &self->window)
                            : ferry_window_allocate(comm, bytes, &self->window);
    if (status == FERRY_OK)
        self->address = ferry_window_base(self->window);
    return status;
}

static PyObject *report(const memory_object *self, ferry_status status)
{
    return status == FERRY_OK ? Py_NewRef(Py_None) : raise_last(status, self->comm->world->handle);
}

PyObject *memory_allocate(comm_object *comm, PyObject *args)
{
    Py_ssize_t bytes;
    int is_window;
    PyObject *region = Py_None;
    if (!PyArg_ParseTuple(args, "np|O", &bytes, &is_window, &region) || !comm_is_open(comm))
        return NULL;
    if (bytes < 0)
        return refuse("memory cannot have %zd bytes", bytes);
    memory_object *const self = (memory_object *)PyType_GenericAlloc(memory_type, 0);
    if (!self)
        return NULL;
    self->comm = (comm_object *)Py_NewRef(&comm->base);
    self->bytes = bytes;
    if (region == Py_None || array_take_region(&self->exposed, region)) {
        ferry_status status;
        CALL_FERRY(status, comm, obtain(self, is_window));
        if (status == FERRY_OK)
            return &self->base;
        (void)report(self, status);
    }
    Py_DECREF(&self->base);
    return NULL;
}

static bool is_open(const memory_object *self)
{
    return world_is_open(self->comm->world) && (self->window || refuse("the window is closed"));
}

/* Without a type it counts bytes. An address that the access lacks is 0. */
typedef struct {
    int rank;
    Py_ssize_t offset, count;
    unsigned long long from, to, expected;
    unsigned type, op;
} access_arguments;

static ferry_status start(ferry_window *window, const access_arguments *a)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): Python holds addresses as numbers */
    void *const from = (void *)a->from, *const to = (void *)a->to, *expected = (void *)a->expected;
    const size_t count = (size_t)a->count, offset = (size_t)a->offset;
    if (!a->type)
        return to ? ferry_get(window, to, count, a->rank, offset)
                  : ferry_put(window, from, count, a->rank, offset);
    if (expected)
        return ferry_compare_swap(window, from, expected, to, a->type, a->rank, offset);
    return to || !from ? ferry_fetch_op(window, from, to, count, a->type,
                                        from ? a->op : FERRY_NO_OP, a->rank, offset)
                       : ferry_accumulate(window, from, count, a->type, a->op, a->rank, offset);
}

/* The caller keeps the memory at those addresses until the access is complete. */
static PyObject *memory_access(memory_object *self, PyObject *args)
{
    access_arguments a;
    if (!PyArg_ParseTuple(args, "innKKKII", &a.rank, &a.offset, &a.count, &a.from, &a.to,
                          &a.expected, &a.type, &a.op) ||
        !is_open(self))
        return NULL;
    if (a.offset < 0)
        return refuse("the offset %zd is negative", a.offset);
    ferry_status status;
    CALL_FERRY(status, self->comm, start(self->window, &a));
    return report(self, status);
}

static PyObject *memory_flush(memory_object *self, PyObject *args)
{
    int only_local, rank = FERRY_ALL_RANKS;
    if (!PyArg_ParseTuple(args, "p|i", &only_local, &rank) || !is_open(self))
        return NULL;
    ferry_status status;
    CALL_FERRY(status, self->comm,
               (only_local ? ferry_flush_local : ferry_flush)(self->window, rank));
    return report(self, status);
}

static PyObject *memory_part(memory_object *self, PyObject *args)
{
    int rank;
    if (!PyArg_ParseTuple(args, "i", &rank) || !is_open(self))
        return NULL;
    if (rank < 0 || rank >= self->comm->size)
        return refuse("the window has no rank %d", rank);
    return Py_BuildValue("NN", PyLong_FromVoidPtr(ferry_window_base_of(self->window, rank)),
                         PyLong_FromSize_t(ferry_window_size_of(self->window, rank)));
}

static PyObject *memory_fence(memory_object *self, PyObject *unused)
{
    (void)unused;
    if (!is_open(self))
        return NULL;
    ferry_status status;
    CALL_FERRY(status, self->comm, ferry_fence(self->window));
    return report(self, status);
}

static PyObject *memory_free(memory_object *self, PyObject *unused)
{
    (void)unused;
    if (!is_open(self))
        return NULL;
    ferry_window *const window = self->window;
    self->window = NULL;
    self->address = NULL;
    ferry_status status;
    CALL_FERRY(status, self->comm, ferry_window_free(window));
    return report(self, status);
}

static int memory_export(memory_object *self, Py_buffer *view, int flags)
{
    view->obj = NULL;
    if (!world_is_open(self->comm->world) ||
        (!self->address && self->bytes > 0 && !is_open(self)) ||
        PyBuffer_FillInfo(view, &self->base, self->address, self->bytes, 0, flags) != 0)
        return -1;
    self->exports++;
    self->comm->world->exports++;
    return 0;
}

static void memory_end_export(memory_object *self, Py_buffer *view)
{
    (void)view;
    self->exports--;
    world_drop_export(self->comm->world);
}

/* Freeing a window is collective, so one that is dropped is left to ferry_finalize(). Where that is
 * still to come, peers may yet write an exposed array, which is then never released. */
static void memory_destroy(memory_object *self)
{
    const world *const w = self->comm->world;
    if (!self->window && self->address && w->handle)
        (void)ferry_free(w->handle, self->address);
    if (!self->window || !w->handle)
        array_release(&self->exposed);
    Py_DECREF(&self->comm->base);
    object_free(self);
}

static PyMethodDef methods[] = {
    METHOD("access", memory_access, METH_VARARGS), METHOD("flush", memory_flush, METH_VARARGS),
    METHOD("part", memory_part, METH_VARARGS),     METHOD("fence", memory_fence, METH_NOARGS),
    METHOD("free", memory_free, METH_NOARGS),      {0}};
static PyMemberDef members[] = {
    {"exports", T_PYSSIZET, offsetof(memory_object, exports), READONLY, NULL}, {0}};
static PyType_Slot slots[] = {SLOT(Py_tp_dealloc, memory_destroy),
                              SLOT(Py_bf_getbuffer, memory_export),
                              SLOT(Py_bf_releasebuffer, memory_end_export),
                              {Py_tp_methods, methods},
                              {Py_tp_members, members},
                              {0}};
PyType_Spec memory_spec = {"ferry._core.Memory", sizeof(memory_object), 0, TYPE_FLAGS, slots};
