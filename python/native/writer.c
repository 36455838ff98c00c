#include "fields.h"

static bool on_loss(void *user, const char *message)
{
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *errors = PyImport_ImportModule("reelfeed._errors");
    PyObject *result = errors ? PyObject_CallMethod(errors, "announce", "N", text(message)) : NULL;
    Py_XDECREF(result);
    Py_XDECREF(errors);
    PyGILState_Release(state);
    return result;
}

static const field writer_fields[] = {
    FIELD(rf_writer_opts, format),
    FIELD(rf_writer_opts, codec),
    FIELD(rf_writer_opts, mode),
    FIELD(rf_writer_opts, quality),
    FIELD(rf_writer_opts, gop),
    FIELD(rf_writer_opts, chunk_rows),
    FIELD(rf_writer_opts, threads),
    FIELD(rf_writer_opts, exact_fps),
    FLAG(rf_writer_opts, "atomic", RF_WRITER_ATOMIC),
    FLAG(rf_writer_opts, "no_checksums", RF_WRITER_NO_CHECKSUMS),
    END_OF_FIELDS,
};

static int as_writer_opts(PyObject *options, rf_writer_opts *out)
{
    *out = RF_WRITER_OPTS(.on_loss = on_loss, .on_progress = call_progress);
    return read_fields(options, writer_fields, out);
}

/* A tuple of (name, dtype, packed shape, address, packed offsets or None), freed as names are. */
int as_inputs(PyObject *tuple, rf_input **out)
{
    *out = calloc_for(tuple, sizeof **out);
    for (Py_ssize_t i = 0; *out && i < PyTuple_Size(tuple); i++) {
        rf_input *input = &(*out)[i];
        const char *dtype;
        Py_ssize_t shape_bytes, offset_bytes;
        PyObject *address;
        if (!PyArg_ParseTuple(PyTuple_GetItem(tuple, i), "ysy#Oz#", &input->name, &dtype,
                              &input->shape, &shape_bytes, &address, &input->offsets,
                              &offset_bytes))
            return 0;
        input->data = PyLong_AsVoidPtr(address);
        input->ndim = (uint32_t)((size_t)shape_bytes / sizeof *input->shape);
        for (rf_dtype known = RF_BOOL; known <= RF_BYTES; known++)
            if (strcmp(dtype, rf_dtype_name(known)) == 0)
                input->dtype = known;
    }
    return *out != NULL;
}

int as_datasets(PyObject *tuple, rf_dataset ***out)
{
    *out = calloc_for(tuple, sizeof(rf_dataset *));
    for (Py_ssize_t i = 0; *out && i < PyTuple_Size(tuple); i++)
        if (!as_dataset(PyTuple_GetItem(tuple, i), &(*out)[i]))
            return 0;
    return *out != NULL;
}

static void drop_writer(PyObject *capsule)
{
    rf_writer *writer = PyCapsule_GetPointer(capsule, "writer");
    WITHOUT_GIL(rf_writer_release(writer));
}

static int as_writer(PyObject *capsule, rf_writer **out)
{
    *out = PyCapsule_GetPointer(capsule, "writer");
    return *out != NULL;
}

static PyObject *writer_create(PyObject *module, PyObject *args)
{
    const char *path;
    rf_writer_opts opts;
    if (!PyArg_ParseTuple(args, "yO&", &path, as_writer_opts, &opts))
        return NULL;
    rf_writer *writer;
    rf_error err;
    rf_status status;
    WITHOUT_GIL(status = rf_writer_create(path, &opts, &writer, &err));
    if (status != RF_OK)
        return raise_error(&err);
    PyObject *handle = PyCapsule_New(writer, "writer", drop_writer);
    if (!handle)
        rf_writer_release(writer);
    return handle;
}

static PyObject *writer_add(PyObject *module, PyObject *args)
{
    rf_writer *writer;
    rf_input *columns = NULL, *data = NULL;
    PyObject *result = NULL;
    if (PyArg_ParseTuple(args, "O&O&O&", as_writer, &writer, as_inputs, &columns, as_inputs,
                         &data)) {
        rf_error err;
        rf_status status;
        WITHOUT_GIL(status = rf_writer_add(writer, columns, data, &err));
        result = none_or_error(status, &err);
    }
    PyMem_Free(columns);
    PyMem_Free(data);
    return result;
}

static PyObject *writer_close(PyObject *module, PyObject *args)
{
    rf_writer *writer;
    if (!PyArg_ParseTuple(args, "O&", as_writer, &writer))
        return NULL;
    rf_error err;
    rf_status status;
    WITHOUT_GIL(status = rf_writer_close(writer, &err));
    return none_or_error(status, &err);
}

static PyObject *convert(PyObject *module, PyObject *args)
{
    rf_dataset **sources = NULL;
    const char *path, **columns = NULL;
    rf_convert_opts choice = RF_CONVERT_OPTS();
    rf_writer_opts opts;
    Py_ssize_t episode_bytes;
    PyObject *result = NULL, *progress;
    if (PyArg_ParseTuple(args, "O&yO&O&z#zO", as_datasets, &sources, &path, as_writer_opts, &opts,
                         as_names, &columns, &choice.episodes, &episode_bytes, &choice.transforms,
                         &progress)) {
        size_t count = (size_t)PyTuple_Size(PyTuple_GetItem(args, 0));
        choice.columns = columns;
        choice.episode_count = (size_t)episode_bytes / sizeof *choice.episodes;
        opts.user = progress;
        rf_error err;
        rf_status status;
        WITHOUT_GIL(status = rf_convert(sources, count, &choice, path, &opts, &err));
        result = none_or_error(status, &err);
    }
    PyMem_Free(sources);
    PyMem_Free(columns);
    return result;
}

static const field buffer_fields[] = {
    FIELD(rf_buffer_writer_opts, capacity),
    FIELD(rf_buffer_writer_opts, codec),
    FIELD(rf_buffer_writer_opts, quality),
    FIELD(rf_buffer_writer_opts, threads),
    FIELD(rf_buffer_writer_opts, fps),
    FLAG(rf_buffer_writer_opts, "in_memory", RF_BUFFER_IN_MEMORY),
    END_OF_FIELDS,
};

static void drop_buffer(PyObject *capsule)
{
    rf_buffer_writer_free(PyCapsule_GetPointer(capsule, "buffer"));
}

static PyObject *buffer_create(PyObject *module, PyObject *args)
{
    const char *path;
    PyObject *options;
    rf_buffer_writer_opts opts = RF_BUFFER_WRITER_OPTS();
    if (!PyArg_ParseTuple(args, "yO", &path, &options) ||
        !read_fields(options, buffer_fields, &opts))
        return NULL;
    rf_buffer_writer *writer;
    rf_error err;
    rf_status status;
    WITHOUT_GIL(status = rf_buffer_writer_create(path, &opts, &writer, &err));
    if (status != RF_OK)
        return raise_error(&err);
    unsigned long long capacity = rf_buffer_writer_capacity(writer);
    PyObject *handle = PyCapsule_New(writer, "buffer", drop_buffer);
    if (!handle)
        rf_buffer_writer_free(writer);
    return Py_BuildValue("NK", handle, capacity);
}

static PyObject *buffer_add(PyObject *module, PyObject *args)
{
    rf_input *columns = NULL, *data = NULL;
    PyObject *handle, *result = NULL;
    const rf_buffer_writer *writer;
    if (PyArg_ParseTuple(args, "OO&O&", &handle, as_inputs, &columns, as_inputs, &data) &&
        (writer = PyCapsule_GetPointer(handle, "buffer"))) {
        rf_error err;
        rf_status status;
        WITHOUT_GIL(status = rf_buffer_writer_add(writer, columns, data, &err));
        result = none_or_error(status, &err);
    }
    PyMem_Free(columns);
    PyMem_Free(data);
    return result;
}

PyMethodDef writer_methods[] = {
    METHOD(writer_create), METHOD(writer_add), METHOD(writer_close),  METHOD(convert),
    METHOD(buffer_create), METHOD(buffer_add), {NULL, NULL, 0, NULL},
};
