/* Turns Ferry's statuses into the exceptions of ferry._errors. */
#include "core.h"

#include <stdarg.h>

static PyObject *raise_text(ferry_status status, PyObject *text, int rank)
{
    PyObject *const errors = text ? PyImport_ImportModule("ferry._errors") : NULL;
    if (errors)
        Py_XDECREF(
            PyObject_CallMethod(errors, "fail", "sOi", ferry_status_name(status), text, rank));
    Py_XDECREF(errors);
    Py_XDECREF(text);
    return NULL;
}

static PyObject *decode(const char *text)
{
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
}

PyObject *raise_status(ferry_status status, const char *text, int rank)
{
    return raise_text(status, decode(text), rank);
}

PyObject *raise_last(ferry_status status, ferry_comm *comm)
{
    PyObject *const text = decode(ferry_last_error());
    int rank = -1;
    const bool is_the_worlds = comm && ferry_comm_status(comm, &rank) == status;
    return raise_text(status, text, is_the_worlds ? rank : -1);
}

PyObject *refuse(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    PyObject *const text = PyUnicode_FromFormatV(format, values);
    va_end(values);
    return raise_text(FERRY_ERR_ARGUMENT, text, -1);
}
