/* The type Memory: a window's memory or ferry_alloc()'s, offered as a buffer. */
#include "core.h"

#include <structmember.h>

typedef struct {
    PyObject base;
    comm_object *comm;
    ferry_window *window; /* NULL for ferry_alloc()'s */
    void *address;        /* NULL once a window is freed */
    Py_ssize_t bytes, exports;
} memory_object;

PyTypeObject *memory_type;

static ferry_status obtain(memory_object *self, bool is_window)
{
    if (!is_window)
        return ferry_alloc(self->comm->handle, (size_t)self->bytes, &self->address);
    const ferry_status status =
        ferry_window_create(self->comm->handle, (size_t)self->bytes, &self->window);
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
    if (!PyArg_ParseTuple(args, "np", &bytes, &is_window) || !comm_is_open(comm))
        return NULL;
    if (bytes < 0)
        return refuse("memory cannot have %zd bytes", bytes);
    memory_object *const self = (memory_object *)PyType_GenericAlloc(memory_type, 0);
    if (!self)
        return NULL;
    self->comm = (comm_object *)Py_NewRef(&comm->base);
    self->bytes = bytes;
    ferry_status status;
    CALL_FERRY(status, comm, obtain(self, is_window));
    if (status == FERRY_OK)
        return &self->base;
    (void)report(self, status);
    Py_DECREF(&self->base);
    return NULL;
}

static bool is_open(const memory_object *self)
{
    return world_is_open(self->comm->world) && (self->window || refuse("the window is closed"));
}

/* The caller keeps the memory at `address` until the next fence. */
static PyObject *memory_access(memory_object *self, PyObject *args)
{
    int puts, rank;
    PyObject *address;
    Py_ssize_t bytes, offset;
    if (!PyArg_ParseTuple(args, "pOnin", &puts, &address, &bytes, &rank, &offset) || !is_open(self))
        return NULL;
    if (offset < 0)
        return refuse("the offset %zd is negative", offset);
    void *const local = PyLong_AsVoidPtr(address);
    ferry_status status;
    CALL_FERRY(status, self->comm,
               puts ? ferry_put(self->window, local, (size_t)bytes, rank, (size_t)offset)
                    : ferry_get(self->window, local, (size_t)bytes, rank, (size_t)offset));
    return report(self, status);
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

/* Freeing a window is collective, so one that is dropped is left to ferry_finalize(). */
static void memory_destroy(memory_object *self)
{
    const world *const w = self->comm->world;
    if (!self->window && self->address && w->handle)
        (void)ferry_free(w->handle, self->address);
    Py_DECREF(&self->comm->base);
    object_free(self);
}

static PyMethodDef methods[] = {METHOD("access", memory_access, METH_VARARGS),
                                METHOD("fence", memory_fence, METH_NOARGS),
                                METHOD("free", memory_free, METH_NOARGS),
                                {0}};
static PyMemberDef members[] = {
    {"exports", T_PYSSIZET, offsetof(memory_object, exports), READONLY, NULL}, {0}};
static PyType_Slot slots[] = {SLOT(Py_tp_dealloc, memory_destroy),
                              SLOT(Py_bf_getbuffer, memory_export),
                              SLOT(Py_bf_releasebuffer, memory_end_export),
                              {Py_tp_methods, methods},
                              {Py_tp_members, members},
                              {0}};
PyType_Spec memory_spec = {"ferry._core.Memory", sizeof(memory_object), 0, TYPE_FLAGS, slots};
