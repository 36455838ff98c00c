#include "fields.h"

#include "format/hdf5/write_blank.h"

static void drop_owner(void *owner)
{
    PyGILState_STATE state = PyGILState_Ensure();
    Py_DECREF((PyObject *)owner);
    PyGILState_Release(state);
}

static PyObject *dataset_from_arrays(PyObject *module, PyObject *args)
{
    rf_input *columns = NULL;
    rf_arrays_opts opts = RF_ARRAYS_OPTS(.release = drop_owner);
    PyObject *result = NULL, *owner;
    Py_ssize_t bytes;
    if (PyArg_ParseTuple(args, "O&z#dO", as_inputs, &columns, &opts.lengths, &bytes, &opts.fps,
                         &owner)) {
        rf_dataset *dataset = NULL;
        rf_error err;
        rf_status status;
        opts.episodes = (size_t)bytes / sizeof *opts.lengths;
        opts.user = Py_NewRef(owner);
        WITHOUT_GIL(status = rf_dataset_from_arrays(columns, &opts, &dataset, &err));
        result = dataset_result(status, dataset, &err);
    }
    PyMem_Free(columns);
    return result;
}

static PyObject *dataset_select(PyObject *module, PyObject *args)
{
    rf_dataset *dataset, *view = NULL;
    const uint64_t *episodes;
    Py_ssize_t bytes;
    if (!PyArg_ParseTuple(args, "O&y#", as_dataset, &dataset, &episodes, &bytes))
        return NULL;
    rf_error err;
    rf_status status;
    WITHOUT_GIL(status = rf_dataset_select(dataset, episodes, (size_t)bytes / sizeof *episodes,
                                           &view, &err));
    return dataset_result(status, view, &err);
}

static PyObject *combine(PyObject *tuple, __typeof__(rf_dataset_concat) *make)
{
    rf_dataset **datasets = NULL, *view = NULL;
    PyObject *result = NULL;
    if (as_datasets(tuple, &datasets)) {
        size_t count = (size_t)PyTuple_Size(tuple);
        rf_error err;
        rf_status status;
        WITHOUT_GIL(status = make(datasets, count, &view, &err));
        result = dataset_result(status, view, &err);
    }
    PyMem_Free(datasets);
    return result;
}

static PyObject *dataset_concat(PyObject *module, PyObject *args)
{
    return combine(args, rf_dataset_concat);
}

static PyObject *dataset_merge(PyObject *module, PyObject *args)
{
    return combine(args, rf_dataset_merge);
}

static PyObject *dataset_rename(PyObject *module, PyObject *args)
{
    rf_dataset *dataset, *view = NULL;
    rf_option *names = NULL;
    PyObject *result = NULL;
    if (PyArg_ParseTuple(args, "O&O&", as_dataset, &dataset, as_options, &names)) {
        rf_error err;
        rf_status status;
        WITHOUT_GIL(status = rf_dataset_rename(dataset, names, &view, &err));
        result = dataset_result(status, view, &err);
    }
    PyMem_Free(names);
    return result;
}

/* A tuple of (column, start, stop), freed as a list of names is. */
static int as_slices(PyObject *tuple, rf_column_slice **out)
{
    *out = calloc_for(tuple, sizeof **out);
    for (Py_ssize_t i = 0; *out && i < PyTuple_Size(tuple); i++)
        if (!PyArg_ParseTuple(PyTuple_GetItem(tuple, i), "ykk", &(*out)[i].column, &(*out)[i].start,
                              &(*out)[i].stop))
            return 0;
    return *out != NULL;
}

static PyObject *dataset_join(PyObject *module, PyObject *args)
{
    rf_dataset *dataset, *view = NULL;
    rf_column_slice *slices = NULL;
    const char *name;
    PyObject *result = NULL;
    if (PyArg_ParseTuple(args, "O&yO&", as_dataset, &dataset, &name, as_slices, &slices)) {
        size_t count = (size_t)PyTuple_Size(PyTuple_GetItem(args, 2));
        rf_error err;
        rf_status status;
        WITHOUT_GIL(status = rf_dataset_join(dataset, name, slices, count, &view, &err));
        result = dataset_result(status, view, &err);
    }
    PyMem_Free(slices);
    return result;
}

static const field between_fields[] = {
    FIELD(rf_key_between, column),
    FIELD(rf_key_between, between),
    NESTED(rf_key_between, geometry, geometry_fields),
    END_OF_FIELDS,
};

static const field resample_fields[] = {
    FIELD(rf_resample_opts, fps),
    EACH(rf_resample_opts, keys, between_fields),
    FIELD(rf_resample_opts, between),
    FIELD(rf_resample_opts, clock),
    FIELD(rf_resample_opts, clock_unit),
    FIELD(rf_resample_opts, clock_fps),
    END_OF_FIELDS,
};

/* The datasets, and then the options. */
static PyObject *dataset_resample(PyObject *module, PyObject *args)
{
    Py_ssize_t count = PyTuple_Size(args) - 1;
    PyObject *tuple = PyTuple_GetSlice(args, 0, count), *result = NULL;
    PyObject *options = tuple ? PyTuple_GetItem(args, count) : NULL;
    rf_dataset **datasets = NULL, *view = NULL;
    rf_resample_opts opts = RF_RESAMPLE_OPTS();
    if (options && as_datasets(tuple, &datasets) && read_fields(options, resample_fields, &opts)) {
        rf_error err;
        rf_status status;
        WITHOUT_GIL(status = rf_dataset_resample(datasets, (size_t)count, &opts, &view, &err));
        result = dataset_result(status, view, &err);
    }
    free_fields(resample_fields, &opts);
    PyMem_Free((void *)datasets);
    Py_XDECREF(tuple);
    return result;
}

static PyObject *dataset_with_column(PyObject *module, PyObject *args)
{
    rf_dataset *dataset, *other, *view = NULL;
    const char *name;
    int is_numeric, is_bfloat16;
    if (!PyArg_ParseTuple(args, "O&O&ypp", as_dataset, &dataset, as_dataset, &other, &name,
                          &is_numeric, &is_bfloat16))
        return NULL;
    rf_error err;
    rf_status status;
    WITHOUT_GIL(status = rf_dataset_with_column(dataset, other, name, is_numeric,
                                                is_bfloat16 ? RF_BFLOAT16 : 0, &view, &err));
    return dataset_result(status, view, &err);
}

static PyObject *write_blank(PyObject *module, PyObject *args)
{
    const char *path;
    rf_input *column = NULL;
    rf_blank_file blank;
    Py_ssize_t bytes;
    PyObject *result = NULL;
    if (PyArg_ParseTuple(args, "yO&y#ss", &path, as_inputs, &column, &blank.lengths, &bytes,
                         &blank.note.name, &blank.note.value)) {
        uint64_t offset = 0;
        rf_error err;
        rf_status status;
        blank.column = *column;
        blank.episodes = (size_t)bytes / sizeof *blank.lengths;
        WITHOUT_GIL(status = rf_hdf5_write_blank(path, &blank, &offset, &err));
        result = status == RF_OK ? PyLong_FromUnsignedLongLong(offset) : raise_error(&err);
    }
    PyMem_Free(column);
    return result;
}

static PyObject *split(PyObject *module, PyObject *args)
{
    const double *fractions;
    Py_ssize_t count, bytes;
    unsigned long seed;
    if (!PyArg_ParseTuple(args, "ny#k", &count, &fractions, &bytes, &seed))
        return NULL;
    PyObject *parts = PyBytes_FromStringAndSize(NULL, count * (Py_ssize_t)sizeof(uint32_t));
    if (!parts)
        return NULL;
    uint32_t *out = (uint32_t *)PyBytes_AsString(parts);
    rf_error err;
    rf_status status;
    WITHOUT_GIL(status = rf_split((uint64_t)count, fractions,
                                  (uint32_t)((size_t)bytes / sizeof *fractions), seed, out, &err));
    return result_or_error(status, parts, &err);
}

PyMethodDef view_methods[] = {METHOD(dataset_from_arrays), METHOD(dataset_select),
                              METHOD(dataset_concat),      METHOD(dataset_merge),
                              METHOD(dataset_rename),      METHOD(dataset_join),
                              METHOD(dataset_resample),    METHOD(dataset_with_column),
                              METHOD(write_blank),         METHOD(split),
                              {NULL, NULL, 0, NULL}};
