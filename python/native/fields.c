#include "fields.h"

static int store(const field *f, void *options, const void *value, size_t size)
{
    memcpy((char *)options + f->offset, value, size);
    return !PyErr_Occurred();
}

int read_bool(PyObject *value, const field *f, void *options)
{
    return store(f, options, &(bool){PyObject_IsTrue(value) > 0}, sizeof(bool));
}

static long long read_between(PyObject *value, const field *f, long long least, long long most)
{
    long long number = PyLong_AsLongLong(value);
    if (!PyErr_Occurred() && (number < least || number > most))
        PyErr_Format(PyExc_OverflowError, "%s is out of range", f->name);
    return number;
}

int read_u32(PyObject *value, const field *f, void *options)
{
    return store(f, options, &(uint32_t){(uint32_t)read_between(value, f, 0, UINT32_MAX)},
                 sizeof(uint32_t));
}

int read_i32(PyObject *value, const field *f, void *options)
{
    return store(f, options, &(int32_t){(int32_t)read_between(value, f, INT32_MIN, INT32_MAX)},
                 sizeof(int32_t));
}

int read_u64(PyObject *value, const field *f, void *options)
{
    return store(f, options, &(uint64_t){PyLong_AsUnsignedLongLong(value)}, sizeof(uint64_t));
}

int read_double(PyObject *value, const field *f, void *options)
{
    return store(f, options, &(double){PyFloat_AsDouble(value)}, sizeof(double));
}

int read_text(PyObject *value, const field *f, void *options)
{
    return PyArg_Parse(value, PyBytes_Check(value) ? "y" : "s", (char *)options + f->offset);
}

int read_object(PyObject *value, const field *f, void *options)
{
    return store(f, options, &value, sizeof(void *));
}

int read_flag(PyObject *value, const field *f, void *options)
{
    if (PyObject_IsTrue(value) > 0)
        *(uint64_t *)((char *)options + f->offset) |= f->bit;
    return !PyErr_Occurred();
}

int read_packed(PyObject *value, const field *f, void *options)
{
    Py_ssize_t bytes;
    if (!PyArg_Parse(value, "y#", (char *)options + f->offset, &bytes))
        return 0;
    if (f->count_offset)
        *(size_t *)((char *)options + f->count_offset) = (size_t)bytes / f->item_bytes;
    return 1;
}

int read_list(PyObject *value, const field *f, void *options)
{
    return f->convert(value, (char *)options + f->offset);
}

int read_nested(PyObject *value, const field *f, void *options)
{
    uint64_t *own = PyMem_Calloc(1, f->item_bytes);
    if (!own)
        return PyErr_NoMemory() != NULL;
    *own = f->item_bytes;
    return store(f, options, (const void *)&own, sizeof own) && read_fields(value, f->fields, own);
}

int read_each(PyObject *value, const field *f, void *options)
{
    char *items = calloc_for(value, f->item_bytes);
    bool ok = store(f, options, (const void *)&items, sizeof items);
    for (Py_ssize_t i = 0; ok && i < PyTuple_Size(value); i++)
        ok = read_fields(PyTuple_GetItem(value, i), f->fields, items + (size_t)i * f->item_bytes);
    return ok;
}

static const field *find_field(const field *fields, PyObject *key)
{
    for (const field *f = fields; f->name; f++)
        if (PyUnicode_Check(key) && PyUnicode_CompareWithASCIIString(key, f->name) == 0)
            return f;
    PyErr_Format(PyExc_TypeError, "the binding has no field %R", key);
    return NULL;
}

bool read_fields(PyObject *dict, const field *fields, void *options)
{
    if (!PyDict_Check(dict)) {
        PyErr_SetString(PyExc_TypeError, "the binding takes options as a dict");
        return false;
    }
    PyObject *key, *value;
    for (Py_ssize_t at = 0; PyDict_Next(dict, &at, &key, &value);) {
        const field *f = find_field(fields, key);
        if (!f || (value != Py_None && !f->read(value, f, options)))
            return false;
    }
    return true;
}

void free_fields(const field *fields, void *options)
{
    for (const field *f = fields; f->name; f++) {
        if (!f->convert && !f->fields)
            continue;
        char *own = *(char **)((char *)options + f->offset);
        if (own && f->read == read_nested)
            free_fields(f->fields, own);
        for (char *item = own; own && f->read == read_each && *(void **)item; item += f->item_bytes)
            free_fields(f->fields, item);
        PyMem_Free(own);
    }
}

PyObject *dict_of_fields(const field *fields, const void *report)
{
    PyObject *dict = PyDict_New();
    for (const field *f = fields; dict && f->name; f++) {
        const void *at = (const char *)report + f->offset;
        PyObject *value = f->read == read_double
                              ? PyFloat_FromDouble(*(const double *)at)
                              : PyLong_FromUnsignedLongLong(*(const uint64_t *)at);
        if (!value || PyDict_SetItemString(dict, f->name, value) != 0)
            Py_CLEAR(dict);
        Py_XDECREF(value);
    }
    return dict;
}
