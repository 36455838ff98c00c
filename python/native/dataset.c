#include "fields.h"

static void drop_dataset(PyObject *capsule)
{
    rf_dataset *dataset = PyCapsule_GetPointer(capsule, "dataset");
    WITHOUT_GIL(rf_dataset_release(dataset));
}

int as_dataset(PyObject *capsule, rf_dataset **out)
{
    *out = PyCapsule_GetPointer(capsule, "dataset");
    return *out != NULL;
}

static PyObject *column_tuple(const rf_column_info *column)
{
    return Py_BuildValue("NssNsN", text(column->name), rf_kind_name(column->kind),
                         rf_dtype_name(column->dtype),
                         list_of(column->ndim, number_item, column->shape), column->storage,
                         PyBool_FromLong(column->has_mixed_sizes));
}

static PyObject *column_item(const void *dataset, size_t i)
{
    return column_tuple(rf_dataset_column(dataset, i));
}

static PyObject *alias_item(const void *dataset, size_t i)
{
    return column_tuple(rf_dataset_alias(dataset, i));
}

static PyObject *episode_column_item(const void *dataset, size_t i)
{
    return column_tuple(rf_dataset_episode_column(dataset, i));
}

static PyObject *skipped_item(const void *dataset, size_t i)
{
    const rf_skipped_info *skipped = rf_dataset_skipped(dataset, i);
    return Py_BuildValue("NN", text(skipped->name), text(skipped->reason));
}

/* A tuple of (name, value), freed as a list of names is. */
int as_options(PyObject *tuple, void *options)
{
    rf_option **out = options;
    *out = calloc_for(tuple, sizeof **out);
    for (Py_ssize_t i = 0; *out && i < PyTuple_Size(tuple); i++)
        if (!PyArg_ParseTuple(PyTuple_GetItem(tuple, i), "ss", &(*out)[i].name, &(*out)[i].value))
            return 0;
    return *out != NULL;
}

PyObject *dataset_result(rf_status status, rf_dataset *dataset, const rf_error *err)
{
    if (status != RF_OK)
        return raise_error(err);
    PyObject *handle = PyCapsule_New(dataset, "dataset", drop_dataset);
    if (!handle) {
        rf_dataset_release(dataset);
        return NULL;
    }
    const rf_dataset_info *info = rf_dataset_describe(dataset);
    return Py_BuildValue(
        "{sN sy ss ss sy# sN sN sN sN sN sK sd sy#}", "handle", handle, "path", info->path,
        "format", info->format, "layout", info->layout, "lengths", (const char *)info->lengths,
        (Py_ssize_t)(info->episodes * sizeof *info->lengths), "columns",
        list_of(info->columns, column_item, dataset), "aliases",
        list_of(info->aliases, alias_item, dataset), "skipped",
        list_of(info->skipped, skipped_item, dataset), "warning", text(info->warning),
        "episode_columns", list_of(info->episode_columns, episode_column_item, dataset), "version",
        (unsigned long long)info->version, "fps", info->fps, "source_episodes",
        (const char *)info->source_episodes,
        (Py_ssize_t)(info->episodes * sizeof *info->source_episodes));
}

static const field open_fields[] = {
    LIST(rf_dataset_opts, columns, as_names),
    FIELD(rf_dataset_opts, layout),
    FIELD(rf_dataset_opts, version),
    LIST(rf_dataset_opts, raw_columns, as_names),
    LIST(rf_dataset_opts, storage_options, as_options),
    COUNTED(rf_dataset_opts, episodes, episode_count),
    FIELD(rf_dataset_opts, split),
    FIELD(rf_dataset_opts, snapshot),
    FIELD(rf_dataset_opts, episode_table),
    FIELD(rf_dataset_opts, user),
    END_OF_FIELDS,
};

static PyObject *dataset_open(PyObject *module, PyObject *args)
{
    const char *path;
    PyObject *options, *result = NULL;
    rf_dataset_opts opts = RF_DATASET_OPTS();
    if (PyArg_ParseTuple(args, "yO", &path, &options) && read_fields(options, open_fields, &opts)) {
        rf_dataset *dataset = NULL;
        rf_error err;
        rf_status status;
        opts.on_progress = opts.user ? call_progress : NULL;
        WITHOUT_GIL(status = rf_dataset_open(path, &opts, &dataset, &err));
        result = dataset_result(status, dataset, &err);
    }
    free_fields(open_fields, &opts);
    return result;
}

static PyObject *read_episode(PyObject *args, __typeof__(rf_dataset_episode) *read)
{
    rf_dataset *dataset;
    unsigned long long episode;
    const char **keys = NULL;
    PyObject *result = NULL;
    if (PyArg_ParseTuple(args, "O&KO&", as_dataset, &dataset, &episode, as_names, &keys)) {
        rf_batch *batch = NULL;
        rf_error err;
        rf_status status;
        WITHOUT_GIL(status = read(dataset, episode, keys, &batch, &err));
        result = batch_result(status, batch, &err);
    }
    PyMem_Free(keys);
    return result;
}

static PyObject *dataset_episode(PyObject *module, PyObject *args)
{
    return read_episode(args, rf_dataset_episode);
}

static PyObject *dataset_episode_data(PyObject *module, PyObject *args)
{
    return read_episode(args, rf_dataset_episode_data);
}

static PyObject *dataset_episode_values(PyObject *module, PyObject *args)
{
    rf_dataset *dataset;
    const char *name;
    if (!PyArg_ParseTuple(args, "O&y", as_dataset, &dataset, &name))
        return NULL;
    rf_batch *batch = NULL;
    rf_error err;
    rf_status status;
    WITHOUT_GIL(status = rf_dataset_episode_values(dataset, name, &batch, &err));
    return batch_result(status, batch, &err);
}

/* None if the column is not known by its files. */
static PyObject *dataset_identify(PyObject *module, PyObject *args)
{
    rf_dataset *dataset;
    const char *name;
    if (!PyArg_ParseTuple(args, "O&y", as_dataset, &dataset, &name))
        return NULL;
    uint64_t digest[2];
    rf_error err;
    rf_status status;
    WITHOUT_GIL(status = rf_dataset_identify(dataset, name, digest, &err));
    if (status == RF_OK)
        return PyBytes_FromStringAndSize((const char *)digest, sizeof digest);
    return status == RF_ERR_UNSUPPORTED ? Py_NewRef(Py_None) : raise_error(&err);
}

static PyObject *dataset_attributes(PyObject *module, PyObject *args)
{
    rf_dataset *dataset;
    const char *object;
    if (!PyArg_ParseTuple(args, "O&y", as_dataset, &dataset, &object))
        return NULL;
    rf_batch *batch = NULL;
    rf_error err;
    rf_status status;
    WITHOUT_GIL(status = rf_dataset_attributes(dataset, object, &batch, &err));
    return batch_result(status, batch, &err);
}

static PyObject *dataset_metadata(PyObject *module, PyObject *args)
{
    rf_dataset *dataset;
    const char *name;
    if (!PyArg_ParseTuple(args, "O&s", as_dataset, &dataset, &name))
        return NULL;
    char *json = NULL;
    rf_error err;
    rf_status status;
    WITHOUT_GIL(status = rf_dataset_metadata(dataset, name, &json, &err));
    PyObject *result = status == RF_OK || status == RF_ERR_KEY ? text(json) : raise_error(&err);
    free(json);
    return result;
}

static PyObject *dataset_snapshot(PyObject *module, PyObject *args)
{
    rf_dataset *dataset;
    if (!PyArg_ParseTuple(args, "O&", as_dataset, &dataset))
        return NULL;
    char *json = NULL;
    rf_error err;
    rf_status status;
    WITHOUT_GIL(status = rf_dataset_snapshot(dataset, &json, &err));
    PyObject *result = status == RF_OK ? text(json) : raise_error(&err);
    free(json);
    return result;
}

PyMethodDef dataset_methods[] = {
    METHOD(dataset_open),           METHOD(dataset_episode),  METHOD(dataset_episode_data),
    METHOD(dataset_attributes),     METHOD(dataset_metadata), METHOD(dataset_snapshot),
    METHOD(dataset_episode_values), METHOD(dataset_identify), {NULL, NULL, 0, NULL},
};
