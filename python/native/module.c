#include "native.h"

#include "column/column.h"
#include "config/choices.h"
#include "os/machine.h"

static PyObject *parse_bytes(PyObject *module, PyObject *args)
{
    const char *size;
    if (!PyArg_ParseTuple(args, "s", &size))
        return NULL;
    uint64_t bytes;
    rf_error err;
    return rf_parse_bytes(size, &bytes, &err) == RF_OK ? PyLong_FromUnsignedLongLong(bytes)
                                                       : raise_error(&err);
}

/* Whether a dataset would take such rows for images, if nothing declared them. */
static PyObject *is_image_shape(PyObject *module, PyObject *args)
{
    int is_uint8;
    unsigned long long height, width, channels;
    if (!PyArg_ParseTuple(args, "pKKK", &is_uint8, &height, &width, &channels))
        return NULL;
    rf_column column;
    rf_column_init(&column, NULL, is_uint8 ? RF_UINT8 : RF_FLOAT32,
                   (uint64_t[]){1, height, width, channels}, 4);
    return PyBool_FromLong(column.is_image);
}

/* Of a tuple of names, or None if none is near. */
static PyObject *nearest_name(PyObject *module, PyObject *args)
{
    rf_choices choices = {0};
    const char **names = NULL;
    PyObject *result = NULL;
    if (PyArg_ParseTuple(args, "yO&", &choices.given, as_names, &names)) {
        for (const char **name = names; name && *name; name++)
            rf_choices_add(&choices, *name);
        result = text(*choices.nearest ? choices.nearest : NULL);
    }
    PyMem_Free(names);
    return result;
}

static PyObject *launcher_local_ranks(PyObject *module, PyObject *args)
{
    return PyLong_FromUnsignedLong(rf_launcher_local_ranks());
}

static PyObject *version(PyObject *module, PyObject *args)
{
    return text(rf_version());
}

static PyMethodDef methods[] = {METHOD(parse_bytes),    METHOD(nearest_name),
                                METHOD(is_image_shape), METHOD(launcher_local_ranks),
                                METHOD(version),        {NULL, NULL, 0, NULL}};

static struct PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT, .m_name = "reelfeed._native", .m_methods = methods};

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
    PyObject *module = import_numpy() && set_up_waits() ? PyModule_Create(&definition) : NULL;
    PyMethodDef *const lists[] = {
        dataset_methods, view_methods,   clips_methods,     loader_methods, page_file_methods,
        preview_methods, writer_methods, transform_methods, array_methods,  geometry_methods};
    for (size_t i = 0; module && i < sizeof lists / sizeof *lists; i++)
        if (PyModule_AddFunctions(module, lists[i]) != 0)
            Py_CLEAR(module);
    return module;
}
