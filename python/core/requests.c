/* The type Request, and waits that Ctrl-C can end. */
#include "core.h"

#include <math.h>
#include <time.h>

typedef struct {
    PyObject base;
    world *world;
    operation *running; /* NULL once it is freed, or its world is closed */
    size_t waiters;
    PyObject *outcome; /* the result or the exception, once it has ended */
} request_object;

PyTypeObject *request_type;

typedef enum { WAIT_ENDED, WAIT_EXPIRED, WAIT_RAISED } wait_end;

static double now(void)
{
    struct timespec time;
    (void)clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static wait_end await(operation *running, double seconds)
{
    world *const w = running->world;
    ferry_request *const request = running->request;
    const bool is_timed = seconds > 0 && isfinite(seconds);
    const double deadline = is_timed ? now() + seconds : 0;
    while (world_is_open(w)) {
        PyThreadState *const thread = world_enter(w);
        const bool ended = ferry_await(request, seconds < WAIT_SLICE ? seconds : WAIT_SLICE);
        world_leave(w, thread);
        if (ended)
            return WAIT_ENDED;
        if (PyErr_CheckSignals() != 0)
            break;
        if (is_timed)
            seconds = deadline - now();
        if (seconds <= 0)
            return WAIT_EXPIRED;
    }
    return WAIT_RAISED;
}

PyObject *request_outcome(world *w, const ferry_message *got, bool is_receive)
{
    if (got->status == FERRY_ERR_TRUNCATED)
        return raise_status(got->status, ferry_last_error(), got->source);
    if (got->status != FERRY_OK)
        return raise_last(got->status, w->handle);
    if (!is_receive || got->tag == FERRY_WITHDRAWN)
        Py_RETURN_NONE;
    return Py_BuildValue("iin", got->source, got->tag, (Py_ssize_t)got->bytes);
}

PyObject *request_complete(operation *running)
{
    world *const w = running->world;
    operation *held = running; /* a signal's handler may close the world */
    running->holder = &held;
    if (await(running, INFINITY) != WAIT_ENDED) {
        if (held && held->is_receive) /* it must not take a later receive's message */
            (void)ferry_withdraw(held->request);
        if (held)
            operation_detach(held);
        return NULL;
    }
    ferry_message got;
    (void)ferry_wait(&running->request, &got);
    running->holder = NULL;
    w->calls++;
    PyObject *const outcome = request_outcome(w, &got, running->is_receive);
    operation_destroy(running);
    w->calls--;
    return outcome;
}

PyObject *request_create(operation *running)
{
    request_object *const self = (request_object *)PyType_GenericAlloc(request_type, 0);
    if (!self) {
        operation_detach(running);
        return NULL;
    }
    self->world = running->world;
    self->world->references++;
    self->running = running;
    running->holder = &self->running;
    return &self->base;
}

static PyObject *take_exception(void)
{
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    Py_XDECREF(type);
    Py_XDECREF(traceback);
    return value;
}

static void record_outcome(request_object *self)
{
    ferry_message got;
    (void)ferry_has_ended(self->running->request, &got);
    self->world->calls++;
    PyObject *const outcome = request_outcome(self->world, &got, self->running->is_receive);
    self->world->calls--;
    PyObject *const earlier = self->outcome; /* raising lets other threads run */
    self->outcome = outcome ? outcome : take_exception();
    Py_XDECREF(earlier);
}

/* Several threads may wait at once, and the last to leave frees the request. */
static PyObject *request_wait(request_object *self, PyObject *limit)
{
    const double seconds = limit == Py_None ? INFINITY : PyFloat_AsDouble(limit);
    if (!(seconds >= 0))
        return PyErr_Occurred() ? NULL : refuse("a timeout is 0 or more seconds, not %R", limit);
    if (self->outcome)
        Py_RETURN_TRUE;
    if (!self->running)
        return refuse("the world is closed");

    self->waiters++;
    const wait_end end = await(self->running, seconds);
    if (end == WAIT_ENDED && !self->outcome)
        record_outcome(self);
    if (--self->waiters == 0 && self->outcome && self->running) {
        (void)ferry_wait(&self->running->request, NULL);
        operation_destroy(self->running);
    }
    return end == WAIT_RAISED ? NULL : PyBool_FromLong(end == WAIT_ENDED);
}

static PyObject *request_result(request_object *self, PyObject *unused)
{
    (void)unused;
    PyObject *const ended = request_wait(self, Py_None);
    if (!ended)
        return NULL;
    Py_DECREF(ended);
    if (!PyErr_GivenExceptionMatches(self->outcome, PyExc_BaseException))
        return Py_NewRef(self->outcome);
    /* A copy, since a traceback would tie the original and this object in a cycle. */
    PyObject *const args = PyObject_GetAttrString(self->outcome, "args");
    if (args)
        PyErr_SetObject((PyObject *)Py_TYPE(self->outcome), args);
    Py_XDECREF(args);
    return NULL;
}

static PyObject *request_withdraw(request_object *self, PyObject *unused)
{
    (void)unused;
    if (!self->running || !self->running->is_receive)
        Py_RETURN_FALSE;
    ferry_request *const request = self->running->request;
    ferry_message got;
    return PyBool_FromLong(ferry_withdraw(request) == FERRY_OK && ferry_has_ended(request, &got) &&
                           got.tag == FERRY_WITHDRAWN);
}

static void request_destroy(request_object *self)
{
    if (self->running)
        operation_detach(self->running);
    Py_XDECREF(self->outcome);
    world_release(self->world);
    object_free(self);
}

static PyMethodDef methods[] = {METHOD("wait", request_wait, METH_O),
                                METHOD("result", request_result, METH_NOARGS),
                                METHOD("withdraw", request_withdraw, METH_NOARGS),
                                {0}};
static PyType_Slot slots[] = {SLOT(Py_tp_dealloc, request_destroy), {Py_tp_methods, methods}, {0}};
PyType_Spec request_spec = {"ferry._core.Request", sizeof(request_object), 0, TYPE_FLAGS, slots};
