/* What the files of the module ferry._core share. The GIL guards every field but `ended`. */
#ifndef PYTHON_CORE_H
#define PYTHON_CORE_H

#define Py_LIMITED_API 0x030b0000
#include <Python.h>

#include <ferry/ferry.h>

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Python's tables hold functions as data, or under another type. */
#define SLOT(name, function)                  \
    {                                         \
        name, __extension__(void *)(function) \
    }
#define METHOD(name, function, form)                              \
    {                                                             \
        name, (PyCFunction)(void (*)(void))(function), form, NULL \
    }
#define TYPE_FLAGS (Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION)

typedef struct operation operation;

/* It lasts as long as any of its Python objects. */
typedef struct world {
    ferry_comm *handle; /* NULL once it is finalized */
    bool closed;        /* it takes no more calls, though `exports` may put off its finalizing */
    size_t references;
    size_t calls;          /* that threads are making without the GIL */
    size_t exports;        /* buffers that point into its memory */
    operation *operations; /* all that hold buffers */
    /* Detached operations that have ended. Ferry's threads push with release, and whoever has the
     * GIL takes them all with acquire. */
    _Atomic(operation *) ended;
    struct world *next_lingering;
} world;

typedef struct {
    PyObject base;
    world *world;
    ferry_comm *handle;
    int rank, size;
    bool freed;
    size_t calls;
    PyObject *stream; /* None on the host */
} comm_object;

typedef struct {
    void *address;
    size_t count; /* of the caller's elements */
    ferry_type type;
    size_t width; /* Ferry's elements in each of those: 2 for complex numbers, else 1 */
    Py_buffer view;
    PyObject *offsets; /* of shares that lie apart, or NULL; `owner` holds it */
    PyObject *owner;   /* keeps the memory where `view` does not */
} array;

/* A request with all that must last as long. */
struct operation {
    world *world;
    operation *next, **link; /* in the world's list; `link` is what points here */
    operation *next_ended;
    ferry_request *request; /* once detached: under the world's lock, and NULL when it has ended */
    operation **holder;     /* where a Request points here, or NULL */
    bool is_receive, is_detached;
    array in, out;
    size_t *in_counts, *out_counts; /* each may be followed by as many offsets */
};

extern PyTypeObject *comm_type, *request_type, *memory_type;
extern PyType_Spec comm_spec, request_spec, memory_spec;

/* ---- errors.c: each raises, and returns NULL ---- */

/* `rank` is -1 if the error concerns none. */
PyObject *raise_status(ferry_status status, const char *text, int rank);
/* With this thread's last error, and the rank that the failure of `comm` (may be NULL) concerns. */
PyObject *raise_last(ferry_status status, ferry_comm *comm);
/* An ArgumentError, in the format of PyUnicode_FromFormat(). */
PyObject *refuse(const char *format, ...);

/* ---- arrays.c ---- */

/* `stream` is the communicator's. */
bool array_take(array *self, PyObject *object, bool writable, PyObject *stream);
/* From the tuple (address, count, type, width, owner), which may end in offsets. */
bool array_take_region(array *self, PyObject *region);
void array_release(array *self);

/* ---- world.c ---- */

world *world_create(void);
void world_release(world *w);
/* Raises if it is closed. */
bool world_is_open(const world *w);
/* Calls into Ferry lie between these two, without the GIL. */
PyThreadState *world_enter(world *w);
void world_leave(world *w, PyThreadState *thread);
PyObject *world_close(world *w);
void world_drop_export(world *w);
/* For the process's exit, after Python's. */
void world_finalize_lingering(void);

operation *operation_create(world *w);
/* Before it starts. Until then the world may be closed under it. */
void operation_enlist(operation *self);
/* Its request has been freed, or was never made. */
void operation_destroy(operation *self);
/* Leaves it to run; a later call releases its buffers. */
void operation_detach(operation *self);

/* ---- requests.c ---- */

/* A wait comes back this often to look for signals. */
#define WAIT_SLICE 0.05

PyObject *request_create(operation *running);
/* Waits for an operation that nobody else knows, and gives what Request.result() would. */
PyObject *request_complete(operation *running);
/* What a request gives whose end is `got`: None, a receive's (source, tag, bytes), or an error. */
PyObject *request_outcome(world *w, const ferry_message *got, bool is_receive);

/* ---- calls.c ---- */

/* After the values of ferry_collective. */
enum { CALL_SEND = 32, CALL_SSEND, CALL_RECV, CALL_SEND_ASIDE, CALL_RECV_ASIDE };

PyObject *call_on_arrays(comm_object *comm, PyObject *const *args, Py_ssize_t count);
PyObject *call_on_regions(comm_object *comm, PyObject *const *args, Py_ssize_t count);

static inline bool comm_is_open(const comm_object *comm)
{
    return world_is_open(comm->world) && (!comm->freed || refuse("the communicator is closed"));
}

/* ---- exchange.c ---- */

PyObject *exchange_start(comm_object *comm, PyObject *messages);

/* ---- memory.c ---- */

PyObject *memory_allocate(comm_object *comm, PyObject *args);

/* ---- comm.c ---- */

PyObject *comm_init(PyObject *module, PyObject *args);

/* Sets `status` to what the call returns, which is made without the GIL. */
#define CALL_FERRY(status, comm, call)                            \
    do {                                                          \
        (comm)->calls++;                                          \
        PyThreadState *const thread = world_enter((comm)->world); \
        (status) = (call);                                        \
        world_leave((comm)->world, thread);                       \
        (comm)->calls--;                                          \
    } while (0)

/* The last step of each type's destructor. */
static inline void object_free(void *object)
{
    PyTypeObject *const type = Py_TYPE((PyObject *)object);
    PyObject_Free(object);
    Py_DECREF((PyObject *)type);
}

#endif
