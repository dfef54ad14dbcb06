/* The module ferry._core, with Ferry's constants by their names. _core.pyi describes it. */
#include "core.h"

static const char *call_name(uint32_t kind)
{
    static const char *const messages[] = {"send", "ssend", "recv", "send_aside", "recv_aside"};
    return kind >= CALL_SEND ? messages[kind - CALL_SEND]
                             : ferry_collective_name((ferry_collective)kind);
}

/* Adds a dictionary of those values from `first` to `last` that have a name. */
static bool add_names(PyObject *module, const char *title, const char *(*name_of)(uint32_t),
                      uint32_t first, uint32_t last)
{
    PyObject *const names = PyDict_New();
    bool good = names;
    for (uint32_t value = first; good && value <= last; value++) {
        PyObject *const number = PyLong_FromUnsignedLong(value);
        good =
            number && (!name_of(value) || PyDict_SetItemString(names, name_of(value), number) == 0);
        Py_XDECREF(number);
    }
    good = good && PyModule_AddObjectRef(module, title, names) == 0;
    Py_XDECREF(names);
    return good;
}

static bool add_type(PyObject *module, PyType_Spec *spec, PyTypeObject **type)
{
    *type = (PyTypeObject *)PyType_FromSpec(spec);
    return *type && PyModule_AddType(module, *type) == 0;
}

static PyObject *opaque(PyObject *module, PyObject *bytes)
{
    (void)module;
    const size_t size = PyLong_AsSize_t(bytes);
    return PyErr_Occurred() ? NULL : PyLong_FromUnsignedLong(FERRY_OPAQUE(size));
}

static PyMethodDef functions[] = {
    METHOD("init", comm_init, METH_VARARGS), METHOD("opaque", opaque, METH_O), {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "ferry._core", .m_size = -1,
                                 .m_methods = functions};

PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void)
{
    PyObject *const module = PyModule_Create(&definition);
    if (module && add_type(module, &comm_spec, &comm_type) &&
        add_type(module, &request_spec, &request_type) &&
        add_type(module, &memory_spec, &memory_type) &&
        add_names(module, "TYPES", ferry_type_name, FERRY_BYTE, FERRY_SUM - 1) &&
        add_names(module, "OPS", ferry_op_name, FERRY_SUM, FERRY_REPLACE) &&
        add_names(module, "CALLS", call_name, 0, CALL_RECV_ASIDE) &&
        PyModule_AddIntConstant(module, "TAG_MAX", FERRY_TAG_MAX) == 0 &&
        PyModule_AddStringConstant(module, "VERSION", ferry_version()) == 0) {
        (void)Py_AtExit(world_finalize_lingering);
        return module;
    }
    Py_XDECREF(module);
    return NULL;
}
