#include "native.h"

PyObject *text_of(const char *data, size_t size)
{
    return PyUnicode_DecodeUTF8(data, (Py_ssize_t)size, "surrogateescape");
}

PyObject *text(const char *string)
{
    return string ? text_of(string, strlen(string)) : Py_NewRef(Py_None);
}

PyObject *raise_error(const rf_error *err)
{
    if (PyErr_Occurred() || raise_interruption())
        return NULL;
    PyObject *errors = PyImport_ImportModule("reelfeed._errors");
    PyObject *message = errors
                            ? PyUnicode_DecodeUTF8(err->message, (Py_ssize_t)strlen(err->message),
                                                   "backslashreplace")
                            : NULL;
    if (message)
        Py_XDECREF(PyObject_CallMethod(errors, "fail", "iO", (int)err->status, message));
    Py_XDECREF(message);
    Py_XDECREF(errors);
    return NULL;
}

PyObject *none_or_error(rf_status status, const rf_error *err)
{
    return status == RF_OK ? Py_NewRef(Py_None) : raise_error(err);
}

void *calloc_for(PyObject *tuple, size_t item_bytes)
{
    Py_ssize_t count = PyTuple_Size(tuple);
    void *items = count < 0 ? NULL : PyMem_Calloc((size_t)count + 1, item_bytes);
    return items || count < 0 ? items : PyErr_NoMemory();
}

int as_names(PyObject *tuple, void *names)
{
    const char ***out = names;
    if (tuple == Py_None)
        return 1;
    Py_ssize_t count = PyTuple_Size(tuple);
    *out = calloc_for(tuple, sizeof **out);
    for (Py_ssize_t i = 0; *out && i < count; i++)
        if (!PyArg_Parse(PyTuple_GetItem(tuple, i), "y", &(*out)[i]))
            return 0;
    return *out != NULL;
}

PyObject *list_of(size_t count, item_fn *item, const void *from)
{
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; i++) {
        PyObject *value = item(from, i);
        if (!value || PyList_SetItem(list, (Py_ssize_t)i, value) != 0)
            Py_CLEAR(list);
    }
    return list;
}

PyObject *number_item(const void *numbers, size_t i)
{
    return PyLong_FromUnsignedLongLong(((const uint64_t *)numbers)[i]);
}

PyObject *result_or_error(rf_status status, PyObject *result, const rf_error *err)
{
    if (status == RF_OK)
        return result;
    Py_DECREF(result);
    return raise_error(err);
}
