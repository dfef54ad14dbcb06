/* Checks the arrays of a collective or a message against each other, and starts it. Every call
 * takes Ferry's non-blocking form, so that its wait can be ended and ranks need not agree on
 * waiting. */
#include "core.h"

typedef enum {
    ABSENT,
    SHARE,    /* one rank's part */
    SAME,     /* an output as long as the input; None stands for the input itself */
    EVERYONE, /* a share for each rank */
} extent;

typedef struct {
    extent in, out;
    bool root_in, root_out; /* only the root has that array */
    bool reduces, has_counts;
} shape;

static const shape shapes[] = {
    [FERRY_BARRIER] = {.in = ABSENT, .out = ABSENT},
    [FERRY_BCAST] = {.in = SHARE, .out = ABSENT},
    [FERRY_ALLREDUCE] = {.in = SHARE, .out = SAME, .reduces = true},
    [FERRY_REDUCE] = {.in = SHARE, .out = SAME, .root_out = true, .reduces = true},
    [FERRY_REDUCE_SCATTER] = {.in = EVERYONE, .out = SHARE, .reduces = true},
    [FERRY_REDUCE_SCATTERV] = {.in = EVERYONE, .out = SHARE, .reduces = true, .has_counts = true},
    [FERRY_SCAN] = {.in = SHARE, .out = SAME, .reduces = true},
    [FERRY_EXSCAN] = {.in = SHARE, .out = SAME, .reduces = true},
    [FERRY_ALLGATHER] = {.in = SHARE, .out = EVERYONE},
    [FERRY_ALLGATHERV] = {.in = SHARE, .out = EVERYONE, .has_counts = true},
    [FERRY_GATHER] = {.in = SHARE, .out = EVERYONE, .root_out = true},
    [FERRY_GATHERV] = {.in = SHARE, .out = EVERYONE, .root_out = true, .has_counts = true},
    [FERRY_SCATTER] = {.in = EVERYONE, .out = SHARE, .root_in = true},
    [FERRY_SCATTERV] = {.in = EVERYONE, .out = SHARE, .root_in = true, .has_counts = true},
    [FERRY_ALLTOALL] = {.in = EVERYONE, .out = EVERYONE},
    [FERRY_ALLTOALLV] = {.in = EVERYONE, .out = EVERYONE, .has_counts = true},
};

/* The arguments of Comm.call(), of which all after the second may be left out. */
enum { KIND, WAITS, IN, OUT, OP_OR_TAG, RANK, COUNTS, OUT_COUNTS, ARGUMENTS };

typedef struct {
    comm_object *comm;
    PyObject *given[ARGUMENTS];
    bool on_regions;
    int kind, op_or_tag, rank;
    operation *operation;
    const void *in;
    void *out;
    size_t count; /* of one share, in Ferry's elements */
    ferry_type type;
    const size_t *offsets, *out_offsets; /* NULL where the shares lie one after another */
} call;

static bool read_int(PyObject *object, int *value)
{
    const long wide = object == Py_None ? 0 : PyLong_AsLong(object);
    *value = (int)wide;
    if (wide == -1 && PyErr_Occurred())
        return false;
    return wide == *value || refuse("%ld is no rank, tag or operation", wide);
}

static bool take(const call *c, array *into, int argument, bool writable)
{
    PyObject *const object = c->given[argument];
    if (c->on_regions ? !array_take_region(into, object)
                      : !array_take(into, object, writable, c->comm->stream))
        return false;
    const size_t size = ferry_type_size(into->type);
    return into->count == 0 || into->type == FERRY_OPAQUE(size) ||
           ((uintptr_t)into->address & (size - 1)) == 0 ||
           refuse("the array is not aligned to its elements of %zu bytes: pass a copy", size);
}

static const char *name_of(const call *c)
{
    return ferry_collective_name((ferry_collective)c->kind);
}

static bool check_length(const call *c, const array *given, size_t needed)
{
    return given->count == needed ||
           refuse("%s: the %s has %zu elements, but needs %zu", name_of(c),
                  given == &c->operation->in ? "input" : "output", given->count, needed);
}

/* Reads a number for each rank, as Ferry's elements, and adds them up as the caller's. */
static bool read_numbers(const call *c, PyObject *given, size_t width, size_t *numbers, size_t *sum)
{
    const int ranks = c->comm->size;
    const Py_ssize_t length = PySequence_Size(given);
    if (length != ranks)
        return length >= 0 && refuse("%s: %zd counts for %d ranks", name_of(c), length, ranks);
    for (int rank = 0; rank < ranks; rank++) {
        PyObject *const item = PySequence_GetItem(given, rank);
        const long number = item ? PyLong_AsLong(item) : -1;
        Py_XDECREF(item);
        if (number < 0 || __builtin_add_overflow(*sum, (size_t)number, sum))
            return !PyErr_Occurred() &&
                   refuse("%s: rank %d cannot have %ld elements", name_of(c), rank, number);
        numbers[rank] = (size_t)number * width;
    }
    return true;
}

/* The counts must fill `whole`, if this rank has it. */
static bool read_counts(call *c, int argument, size_t width, const array *whole, size_t **counts)
{
    const size_t ranks = (size_t)c->comm->size;
    *counts = PyMem_Calloc(2 * ranks, sizeof **counts);
    if (!*counts)
        return PyErr_NoMemory();
    if (whole->offsets) {
        *(argument == COUNTS ? &c->offsets : &c->out_offsets) = *counts + ranks;
        if (!read_numbers(c, whole->offsets, width, *counts + ranks, &(size_t){0}))
            return false;
    }
    size_t sum = 0;
    return read_numbers(c, c->given[argument], width, *counts, &sum) &&
           (!whole->type || check_length(c, whole, sum));
}

static bool check_lengths(call *c, const shape *form, size_t width)
{
    operation *const o = c->operation;
    const size_t ranks = (size_t)c->comm->size;
    if (c->kind == FERRY_ALLTOALLV &&
        (c->given[COUNTS] == Py_None || c->given[OUT_COUNTS] == Py_None))
        return refuse("alltoall: shares that differ need both counts and out_counts");
    if (c->kind == FERRY_ALLTOALLV)
        return read_counts(c, COUNTS, width, &o->in, &o->in_counts) &&
               read_counts(c, OUT_COUNTS, width, &o->out, &o->out_counts);
    if (c->kind == FERRY_ALLTOALL) {
        c->count = o->in.count / ranks * width;
        if (o->in.count % ranks != 0)
            return refuse("alltoall: %zu elements do not divide among %zu ranks", o->in.count,
                          ranks);
        return check_length(c, &o->out, o->in.count);
    }
    const array *const share = form->in == SHARE ? &o->in : &o->out;
    const array *const other = form->in == SHARE ? &o->out : &o->in;
    c->count = share->count * width;
    if (form->has_counts)
        return read_counts(c, COUNTS, width, other, &o->in_counts) &&
               check_length(c, share, o->in_counts[c->comm->rank] / width);
    return !other->type || check_length(c, other, share->count * (form->out == SAME ? 1 : ranks));
}

/* Ferry knows only the size of records, dates and strings, so their dtypes are compared here. */
static bool check_dtypes(const call *c)
{
    PyObject *const in = PyObject_GetAttrString(c->given[IN], "dtype");
    PyObject *const out = in ? PyObject_GetAttrString(c->given[OUT], "dtype") : NULL;
    PyErr_Clear(); /* not every array has one */
    const int differ = out ? PyObject_RichCompareBool(in, out, Py_NE) : 0;
    if (differ > 0)
        refuse("%s: the input is of %S, but the output of %S", name_of(c), in, out);
    Py_XDECREF(in);
    Py_XDECREF(out);
    return differ == 0;
}

static bool prepare_collective(call *c)
{
    const shape *const form = &shapes[c->kind];
    array *const in = &c->operation->in, *const out = &c->operation->out;
    if (form->in == ABSENT)
        return true;
    const bool is_root = c->rank == c->comm->rank;
    const bool has_out = form->out != ABSENT && (is_root || !form->root_out);
    const bool in_place = has_out && form->out == SAME && c->given[OUT] == Py_None;
    const bool writes_in = in_place || (c->kind == FERRY_BCAST && !is_root);
    if (((is_root || !form->root_in) && !take(c, in, IN, writes_in)) ||
        (has_out && !in_place && !take(c, out, OUT, true)))
        return false;
    if (in->type && out->type && (in->type != out->type || in->width != out->width))
        return refuse("%s: the input is of %s%s, but the output of %s%s", name_of(c),
                      in->width > 1 ? "complex " : "", ferry_type_name(in->type),
                      out->width > 1 ? "complex " : "", ferry_type_name(out->type));
    if (in->type && out->type == FERRY_OPAQUE(ferry_type_size(in->type)) && !check_dtypes(c))
        return false;
    const array *const either = in->type ? in : out;
    if (form->reduces && either->width > 1 && c->op_or_tag != FERRY_SUM &&
        c->op_or_tag != FERRY_AVG)
        return refuse("%s: complex numbers can only be summed or averaged", name_of(c));
    c->type = either->type;
    c->in = in->address;
    c->out = in_place ? in->address : out->address;
    return check_lengths(c, form, either->width);
}

static bool prepare_message(call *c)
{
    if (c->given[RANK] == Py_None || c->given[OP_OR_TAG] == Py_None)
        return refuse("None is no rank or tag: a receive's wildcards are ANY_SOURCE and ANY_TAG");
    array *const data = &c->operation->in;
    c->operation->is_receive = c->kind == CALL_RECV || c->kind == CALL_RECV_ASIDE;
    if (!take(c, data, IN, c->operation->is_receive))
        return false;
    c->in = c->out = data->address;
    c->count = data->count * data->width;
    c->type = data->type;
    return true;
}

static ferry_status start(const call *c)
{
    ferry_comm *const comm = c->comm->handle;
    ferry_request **const request = &c->operation->request;
    const size_t *const counts = c->operation->in_counts;
    const void *const in = c->in;
    void *const out = c->out;
    const size_t count = c->count;
    const ferry_type type = c->type;
    const ferry_op op = (ferry_op)c->op_or_tag;
    const int rank = c->rank, tag = c->op_or_tag;
    switch (c->kind) {
    case FERRY_BARRIER:
        return ferry_ibarrier(comm, request);
    case FERRY_BCAST:
        return ferry_ibcast(comm, c->operation->in.address, count, type, rank, request);
    case FERRY_ALLREDUCE:
        return ferry_iallreduce(comm, in, out, count, type, op, request);
    case FERRY_REDUCE:
        return ferry_ireduce(comm, in, out, count, type, op, rank, request);
    case FERRY_REDUCE_SCATTER:
        return ferry_ireduce_scatter(comm, in, out, count, type, op, request);
    case FERRY_REDUCE_SCATTERV:
        return ferry_ireduce_scatterv(comm, in, out, counts, type, op, request);
    case FERRY_SCAN:
        return ferry_iscan(comm, in, out, count, type, op, request);
    case FERRY_EXSCAN:
        return ferry_iexscan(comm, in, out, count, type, op, request);
    case FERRY_ALLGATHER:
        return ferry_iallgather(comm, in, out, count, type, request);
    case FERRY_ALLGATHERV:
        return ferry_iallgatherv(comm, in, count, out, counts, c->offsets, type, request);
    case FERRY_GATHER:
        return ferry_igather(comm, in, out, count, type, rank, request);
    case FERRY_GATHERV:
        return ferry_igatherv(comm, in, count, out, counts, c->offsets, type, rank, request);
    case FERRY_SCATTER:
        return ferry_iscatter(comm, in, out, count, type, rank, request);
    case FERRY_SCATTERV:
        return ferry_iscatterv(comm, in, counts, c->offsets, out, count, type, rank, request);
    case FERRY_ALLTOALL:
        return ferry_ialltoall(comm, in, out, count, type, request);
    case FERRY_ALLTOALLV:
        return ferry_ialltoallv(comm, in, counts, c->offsets, out, c->operation->out_counts,
                                c->out_offsets, type, request);
    case CALL_SEND:
        return ferry_isend(comm, in, count, type, rank, tag, request);
    case CALL_SSEND:
        return ferry_issend(comm, in, count, type, rank, tag, request);
    case CALL_RECV:
        return ferry_irecv(comm, out, count, type, rank, tag, request);
    case CALL_SEND_ASIDE:
        return ferry_isend_aside(comm, in, count * ferry_type_size(type), rank, tag, false,
                                 request);
    default:
        return ferry_irecv_aside(comm, out, count * ferry_type_size(type), rank, tag, request);
    }
}

/* A wait's first slice shares the start's release of the GIL, and most need no other. */
static ferry_status start_and_wait(const call *c, ferry_message *got)
{
    ferry_lock(c->comm->handle); /* once is cheaper than three times */
    const ferry_status status = start(c);
    if (status == FERRY_OK && c->given[WAITS] == Py_True &&
        ferry_await(c->operation->request, WAIT_SLICE))
        (void)ferry_wait(&c->operation->request, got);
    ferry_unlock(c->comm->handle);
    return status;
}

static bool prepare(call *c)
{
    if (!read_int(c->given[KIND], &c->kind) || !read_int(c->given[OP_OR_TAG], &c->op_or_tag) ||
        !read_int(c->given[RANK], &c->rank))
        return false;
    if (c->kind >= 0 && c->kind <= FERRY_ALLTOALLV)
        return prepare_collective(c);
    return prepare_message(c);
}

static PyObject *make(comm_object *comm, PyObject *const *args, Py_ssize_t count, bool on_regions)
{
    call c = {.comm = comm, .on_regions = on_regions};
    for (Py_ssize_t i = 0; i < ARGUMENTS; i++)
        c.given[i] = i < count ? args[i] : Py_None;
    world *const w = comm->world;
    if (!comm_is_open(comm))
        return NULL;

    /* Taking an array may run Python, where a signal's handler or a thread may close the world. */
    c.operation = operation_create(w);
    if (!c.operation)
        return NULL;
    if (!prepare(&c) || !comm_is_open(comm)) {
        operation_destroy(c.operation);
        return NULL;
    }
    operation_enlist(c.operation);
    ferry_message got = {0};
    ferry_status status;
    CALL_FERRY(status, comm, start_and_wait(&c, &got));
    if (c.operation->request)
        return c.given[WAITS] == Py_True ? request_complete(c.operation)
                                         : request_create(c.operation);
    w->calls++;
    PyObject *const result = status == FERRY_OK ? request_outcome(w, &got, c.operation->is_receive)
                                                : raise_last(status, w->handle);
    operation_destroy(c.operation);
    w->calls--;
    return result;
}

PyObject *call_on_arrays(comm_object *comm, PyObject *const *args, Py_ssize_t count)
{
    return make(comm, args, count, false);
}

PyObject *call_on_regions(comm_object *comm, PyObject *const *args, Py_ssize_t count)
{
    return make(comm, args, count, true);
}
