/* Starts a group of messages. All are checked first, since a group cannot be taken back. */
#include "core.h"

typedef struct {
    int sends, rank;
    void *address;
    Py_ssize_t bytes;
} message;

static bool read_messages(const comm_object *comm, PyObject *given, message *list, Py_ssize_t count)
{
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *address, *owner;
        if (!PyArg_ParseTuple(PyTuple_GetItem(given, i), "pOniO", &list[i].sends, &address,
                              &list[i].bytes, &list[i].rank, &owner))
            return false;
        list[i].address = PyLong_AsVoidPtr(address);
        if (list[i].rank < 0 || list[i].rank >= comm->size)
            return refuse("exchange: %d is not one of the %d ranks", list[i].rank, comm->size);
    }
    return !PyErr_Occurred();
}

/* Under the lock, no other thread's message can join the group. */
static ferry_status start(ferry_comm *comm, const message *list, Py_ssize_t count,
                          ferry_request **request)
{
    ferry_lock(comm);
    ferry_status status = ferry_group_start(comm);
    if (status == FERRY_OK) {
        for (const message *m = list; m < list + count && status == FERRY_OK; m++)
            status =
                m->sends
                    ? ferry_send(comm, m->address, (size_t)m->bytes, FERRY_BYTE, m->rank, 0)
                    : ferry_recv(comm, m->address, (size_t)m->bytes, FERRY_BYTE, m->rank, 0, NULL);
        if (status != FERRY_OK) /* a part of it must not pass for the whole */
            (void)ferry_abort(comm, "a message could not join its exchange");
        status = ferry_igroup_end(comm, request);
    }
    ferry_unlock(comm);
    return status;
}

static PyObject *run(comm_object *comm, PyObject *messages, message *list, Py_ssize_t count)
{
    operation *const running = comm_is_open(comm) ? operation_create(comm->world) : NULL;
    if (!running)
        return NULL;
    running->in.owner = Py_NewRef(messages);
    if (!read_messages(comm, messages, list, count) || !comm_is_open(comm)) {
        operation_destroy(running);
        return NULL;
    }
    operation_enlist(running);
    ferry_status status;
    CALL_FERRY(status, comm, start(comm->handle, list, count, &running->request));
    if (running->request)
        return request_create(running);
    comm->world->calls++;
    (void)raise_last(status, comm->world->handle);
    operation_destroy(running);
    comm->world->calls--;
    return NULL;
}

PyObject *exchange_start(comm_object *comm, PyObject *messages)
{
    const Py_ssize_t count = PyTuple_Size(messages);
    message *const list = count < 0 ? NULL : PyMem_Calloc((size_t)count, sizeof *list);
    if (!list)
        return count < 0 ? NULL : PyErr_NoMemory();
    PyObject *const request = run(comm, messages, list, count);
    PyMem_Free(list);
    return request;
}
