/* Finds the memory of a Python object. Plain buffers of numbers are read here, since that is most
 * of a short call's cost; ferry._arrays reads all else, and words the refusals. */
#include "core.h"

static ferry_type by_size(ferry_type of_one_byte, Py_ssize_t bytes)
{
    return of_one_byte + (ferry_type)__builtin_ctzl((unsigned long)bytes);
}

/* 0 for a format that is not one native number. */
static ferry_type type_of(const Py_buffer *view)
{
    if (!view->format || !view->format[0] || view->format[1] || view->itemsize <= 0)
        return 0;
    switch (view->format[0]) {
    case 'f':
        return FERRY_FLOAT32;
    case 'd':
        return FERRY_FLOAT64;
    case 'e':
        return FERRY_FLOAT16;
    case '?':
        return FERRY_BOOL;
    default:
        if (strchr("bhilq", view->format[0]))
            return by_size(FERRY_INT8, view->itemsize);
        return strchr("BHILQ", view->format[0]) ? by_size(FERRY_UINT8, view->itemsize) : 0;
    }
}

static bool take_buffer(array *self, PyObject *object, bool writable)
{
    const int wanted = PyBUF_C_CONTIGUOUS | PyBUF_FORMAT | (writable ? PyBUF_WRITABLE : 0);
    if (PyObject_GetBuffer(object, &self->view, wanted) != 0) {
        PyErr_Clear();
        return false;
    }
    self->type = type_of(&self->view);
    if (!self->type) {
        PyBuffer_Release(&self->view);
        return false;
    }
    self->address = self->view.buf;
    self->count = (size_t)self->view.len >> __builtin_ctzl((unsigned long)self->view.itemsize);
    self->width = 1;
    return true;
}

bool array_take_region(array *self, PyObject *region)
{
    const Py_ssize_t fields = PyTuple_Size(region);
    if (fields < 5)
        return refuse("a region has five fields");
    self->offsets = fields > 5 ? PyTuple_GetItem(region, 5) : NULL;
    self->address = PyLong_AsVoidPtr(PyTuple_GetItem(region, 0));
    self->count = PyLong_AsSize_t(PyTuple_GetItem(region, 1));
    self->type = (ferry_type)PyLong_AsUnsignedLong(PyTuple_GetItem(region, 2));
    self->width = PyLong_AsSize_t(PyTuple_GetItem(region, 3));
    self->owner = Py_NewRef(region);
    return !PyErr_Occurred();
}

bool array_take(array *self, PyObject *object, bool writable, PyObject *stream)
{
    if (stream == Py_None && PyObject_CheckBuffer(object) && take_buffer(self, object, writable))
        return true;
    PyObject *const arrays = PyImport_ImportModule("ferry._arrays");
    PyObject *const region =
        arrays ? PyObject_CallMethod(arrays, "describe", "OiO", object, writable, stream) : NULL;
    const bool taken = region && array_take_region(self, region);
    Py_XDECREF(region);
    Py_XDECREF(arrays);
    return taken;
}

void array_release(array *self)
{
    if (self->view.obj)
        PyBuffer_Release(&self->view);
    Py_CLEAR(self->owner);
}
