/* reelfeed._native: handles in capsules, and the C API's calls with the GIL released. Checking and
 * converting arguments is left to the Python side, which passes names as tuples of bytes. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <reelfeed/reelfeed.h>

/* How long a wait may keep Ctrl-C waiting. */
#define SIGNAL_CHECK_MS 50

#define WITHOUT_GIL(statement)                                                                     \
    do {                                                                                           \
        PyThreadState *saved = PyEval_SaveThread();                                                \
        statement;                                                                                 \
        PyEval_RestoreThread(saved);                                                               \
    } while (0)

/* Names and strings come from files, and need not be UTF-8. This loses nothing. */
static PyObject *text_of(const char *data, size_t size)
{
    return PyUnicode_DecodeUTF8(data, (Py_ssize_t)size, "surrogateescape");
}

static PyObject *text(const char *string)
{
    return string ? text_of(string, strlen(string)) : Py_NewRef(Py_None);
}

static PyObject *raise_error(const rf_error *err)
{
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

static void drop_dataset(PyObject *capsule)
{
    rf_dataset_release(PyCapsule_GetPointer(capsule, "dataset"));
}

static void drop_clips(PyObject *capsule)
{
    rf_clips_release(PyCapsule_GetPointer(capsule, "clips"));
}

static void drop_loader(PyObject *capsule)
{
    rf_loader *loader = PyCapsule_GetPointer(capsule, "loader");
    WITHOUT_GIL(rf_loader_release(loader));
}

static void drop_array(PyObject *capsule)
{
    rf_array_release(PyCapsule_GetPointer(capsule, "array"));
}

/* Converters for PyArg_ParseTuple. */

static int as_dataset(PyObject *capsule, rf_dataset **out)
{
    *out = PyCapsule_GetPointer(capsule, "dataset");
    return *out != NULL;
}

static int as_clips(PyObject *capsule, rf_clips **out)
{
    *out = PyCapsule_GetPointer(capsule, "clips");
    return *out != NULL;
}

static int as_loader(PyObject *capsule, rf_loader **out)
{
    *out = PyCapsule_GetPointer(capsule, "loader");
    return *out != NULL;
}

/* None, or a tuple of bytes. The caller frees the list, also if parsing fails. */
static int as_names(PyObject *tuple, const char ***out)
{
    if (tuple == Py_None)
        return 1;
    Py_ssize_t count = PyTuple_Size(tuple);
    *out = count < 0 ? NULL : PyMem_Calloc((size_t)count + 1, sizeof(char *));
    if (count >= 0 && !*out)
        PyErr_NoMemory();
    for (Py_ssize_t i = 0; *out && i < count; i++)
        if (!PyArg_Parse(PyTuple_GetItem(tuple, i), "y", &(*out)[i]))
            return 0;
    return *out != NULL;
}

/* A tuple of (name, packed int64s), freed in the same way. */
static int as_offsets(PyObject *tuple, rf_key_offsets **out)
{
    Py_ssize_t count = PyTuple_Size(tuple), bytes;
    *out = count < 0 ? NULL : PyMem_Calloc((size_t)count + 1, sizeof **out);
    if (count >= 0 && !*out)
        PyErr_NoMemory();
    for (Py_ssize_t i = 0; *out && i < count; i++) {
        const char *packed;
        if (!PyArg_ParseTuple(PyTuple_GetItem(tuple, i), "yy#", &(*out)[i].key, &packed, &bytes))
            return 0;
        (*out)[i].offsets = (const int64_t *)packed;
        (*out)[i].count = (size_t)bytes / sizeof(int64_t);
    }
    return *out != NULL;
}

typedef PyObject *item_fn(const void *from, size_t index);

static PyObject *list_of(size_t count, item_fn *item, const void *from)
{
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; i++) {
        PyObject *value = item(from, i);
        if (!value || PyList_SetItem(list, (Py_ssize_t)i, value) != 0)
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *number_item(const void *numbers, size_t i)
{
    return PyLong_FromUnsignedLongLong(((const uint64_t *)numbers)[i]);
}

static PyObject *value_item(const void *from, size_t i)
{
    const rf_array *array = from;
    const char *data = (const char *)array->data + array->offsets[i];
    size_t size = array->offsets[i + 1] - array->offsets[i];
    if (array->nulls && array->nulls[i])
        return Py_NewRef(Py_None);
    if (rf_dtype_size(array->dtype))
        return PyByteArray_FromStringAndSize(data, (Py_ssize_t)size);
    return array->dtype == RF_STRING ? text_of(data, size)
                                     : PyBytes_FromStringAndSize(data, (Py_ssize_t)size);
}

/* (name, dtype, shape, address, what holds the values) */
static PyObject *array_item(const void *batch, size_t i)
{
    const rf_array *array = rf_batch_at(batch, i);
    PyObject *holder;
    if (array->offsets) {
        size_t count = 1;
        for (uint32_t d = 0; d < array->ndim; d++)
            count *= array->shape[d];
        holder = list_of(count, value_item, array);
    } else {
        holder = PyCapsule_New((void *)array, "array", drop_array);
        if (holder)
            rf_array_retain(array);
    }
    return Py_BuildValue("NsNNN", text(array->name), rf_dtype_name(array->dtype),
                         list_of(array->ndim, number_item, array->shape),
                         PyLong_FromVoidPtr(array->data), holder);
}

static PyObject *batch_result(rf_status status, rf_batch *batch, const rf_error *err)
{
    if (status != RF_OK)
        return raise_error(err);
    PyObject *list = list_of(rf_batch_count(batch), array_item, batch);
    rf_batch_release(batch);
    return list;
}

static PyObject *column_tuple(const rf_column_info *column)
{
    return Py_BuildValue("NssNs", text(column->name), rf_kind_name(column->kind),
                         rf_dtype_name(column->dtype),
                         list_of(column->ndim, number_item, column->shape), column->storage);
}

static PyObject *column_item(const void *dataset, size_t i)
{
    return column_tuple(rf_dataset_column(dataset, i));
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

static PyObject *dataset_open(PyObject *module, PyObject *args)
{
    const char *path, **columns = NULL, **raw = NULL;
    unsigned long long version;
    rf_dataset_opts opts = RF_DATASET_OPTS();
    rf_dataset *dataset = NULL;
    rf_error err;
    rf_status status = RF_OK;
    if (PyArg_ParseTuple(args, "yO&zKO&", &path, as_names, &columns, &opts.layout, &version,
                         as_names, &raw)) {
        opts.version = version;
        opts.raw_columns = raw;
        opts.columns = columns;
        WITHOUT_GIL(status = rf_dataset_open(path, &opts, &dataset, &err));
    }
    PyMem_Free(columns);
    PyMem_Free(raw);
    if (!dataset)
        return status == RF_OK ? NULL : raise_error(&err);
    PyObject *handle = PyCapsule_New(dataset, "dataset", drop_dataset);
    if (!handle) {
        rf_dataset_release(dataset);
        return NULL;
    }
    const rf_dataset_info *info = rf_dataset_describe(dataset);
    return Py_BuildValue(
        "{sN sy ss ss sy# sN sN sN sN sK}", "handle", handle, "path", info->path, "format",
        info->format, "layout", info->layout, "lengths", (const char *)info->lengths,
        (Py_ssize_t)(info->episodes * sizeof *info->lengths), "columns",
        list_of(info->columns, column_item, dataset), "skipped",
        list_of(info->skipped, skipped_item, dataset), "warning", text(info->warning),
        "episode_columns", list_of(info->episode_columns, episode_column_item, dataset), "version",
        (unsigned long long)info->version);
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

static PyObject *clips_create(PyObject *module, PyObject *args)
{
    rf_dataset *dataset;
    rf_clips_opts opts = RF_CLIPS_OPTS();
    const char **load = NULL, **cache = NULL;
    rf_key_offsets *offsets = NULL;
    rf_clips *clips = NULL;
    rf_error err;
    rf_status status = RF_OK;
    if (PyArg_ParseTuple(args, "O&IIO&O&O&", as_dataset, &dataset, &opts.num_steps, &opts.frameskip,
                         as_names, &load, as_names, &cache, as_offsets, &offsets)) {
        opts.keys_to_load = load;
        opts.keys_to_cache = cache;
        opts.offsets = offsets;
        WITHOUT_GIL(status = rf_clips_create(dataset, &opts, &clips, &err));
    }
    PyMem_Free(load);
    PyMem_Free(cache);
    PyMem_Free(offsets);
    if (!clips)
        return status == RF_OK ? NULL : raise_error(&err);
    unsigned long long count = rf_clips_count(clips);
    PyObject *handle = PyCapsule_New(clips, "clips", drop_clips);
    if (!handle)
        rf_clips_release(clips);
    return Py_BuildValue("NK", handle, count);
}

static PyObject *clips_read(PyObject *module, PyObject *args)
{
    rf_clips *clips;
    const char *packed;
    Py_ssize_t bytes;
    if (!PyArg_ParseTuple(args, "O&y#", as_clips, &clips, &packed, &bytes))
        return NULL;
    rf_batch *batch = NULL;
    rf_error err;
    rf_status status;
    WITHOUT_GIL(status = rf_clips_read(clips, (const uint64_t *)packed,
                                       (size_t)bytes / sizeof(uint64_t), &batch, &err));
    return batch_result(status, batch, &err);
}

static PyObject *loader_create(PyObject *module, PyObject *args)
{
    rf_clips *clips;
    rf_loader_opts opts = RF_LOADER_OPTS();
    int shuffle, even, drop_last, with_ids;
    unsigned long long seed, memory;
    if (!PyArg_ParseTuple(args, "O&IpKIIpppiIK", as_clips, &clips, &opts.batch_size, &shuffle,
                          &seed, &opts.rank, &opts.world_size, &even, &drop_last, &with_ids,
                          &opts.threads, &opts.prefetch, &memory))
        return NULL;
    opts.shuffle = shuffle ? RF_SHUFFLE_EXACT : RF_SHUFFLE_NONE;
    opts.seed = seed;
    opts.memory = memory;
    opts.flags = (even ? 0u : RF_LOADER_UNEVEN) | (drop_last ? RF_LOADER_DROP_LAST : 0u) |
                 (with_ids ? RF_LOADER_WITH_IDS : 0u);
    rf_loader *loader;
    rf_error err;
    rf_status status;
    WITHOUT_GIL(status = rf_loader_create(clips, &opts, &loader, &err));
    if (status != RF_OK)
        return raise_error(&err);
    unsigned long long length = rf_loader_length(loader);
    PyObject *handle = PyCapsule_New(loader, "loader", drop_loader);
    if (!handle)
        rf_loader_release(loader);
    return Py_BuildValue("NK", handle, length);
}

static PyObject *loader_start(PyObject *module, PyObject *args)
{
    rf_loader *loader;
    if (!PyArg_ParseTuple(args, "O&", as_loader, &loader))
        return NULL;
    rf_error err;
    rf_status status;
    WITHOUT_GIL(status = rf_loader_start(loader, &err));
    return status == RF_OK ? Py_NewRef(Py_None) : raise_error(&err);
}

static PyObject *loader_set_epoch(PyObject *module, PyObject *args)
{
    rf_loader *loader;
    unsigned long long epoch;
    if (!PyArg_ParseTuple(args, "O&K", as_loader, &loader, &epoch))
        return NULL;
    rf_error err;
    rf_status status;
    WITHOUT_GIL(status = rf_loader_set_epoch(loader, epoch, &err));
    return status == RF_OK ? Py_NewRef(Py_None) : raise_error(&err);
}

/* None at the end of the pass. */
static PyObject *loader_next(PyObject *module, PyObject *args)
{
    rf_loader *loader;
    if (!PyArg_ParseTuple(args, "O&", as_loader, &loader))
        return NULL;
    rf_batch *batch = NULL;
    rf_error err;
    rf_status status;
    do {
        if (PyErr_CheckSignals() != 0)
            return NULL;
        WITHOUT_GIL(status = rf_loader_next(loader, SIGNAL_CHECK_MS, &batch, &err));
    } while (status == RF_TIMEOUT);
    return status == RF_END ? Py_NewRef(Py_None) : batch_result(status, batch, &err);
}

static PyObject *loader_stats(PyObject *module, PyObject *args)
{
    rf_loader *loader;
    if (!PyArg_ParseTuple(args, "O&", as_loader, &loader))
        return NULL;
    rf_loader_stats stats = RF_LOADER_STATS_INIT;
    rf_error err;
    rf_status status;
    WITHOUT_GIL(status = rf_loader_get_stats(loader, &stats, &err));
    if (status != RF_OK)
        return raise_error(&err);
#define COUNT(field) #field, (unsigned long long)stats.field
    return Py_BuildValue("{sK sK sK sK sK sK sK sK sK sK sK sd}", COUNT(batches), COUNT(samples),
                         COUNT(requests), COUNT(bytes_read), COUNT(rows_decoded),
                         COUNT(rows_written), COUNT(frames_decoded), COUNT(frames_written),
                         COUNT(threads), COUNT(memory_budget), COUNT(memory_peak), "wait_seconds",
                         stats.wait_seconds);
#undef COUNT
}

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

static PyObject *version(PyObject *module, PyObject *args)
{
    return text(rf_version());
}

// clang-format off
#define METHOD(name) {#name, name, METH_VARARGS, NULL}
// clang-format on

static PyMethodDef methods[] = {
    METHOD(dataset_open),
    METHOD(dataset_episode),
    METHOD(dataset_attributes),
    METHOD(dataset_episode_data),
    METHOD(clips_create),
    METHOD(clips_read),
    METHOD(loader_create),
    METHOD(loader_start),
    METHOD(loader_set_epoch),
    METHOD(loader_next),
    METHOD(loader_stats),
    METHOD(parse_bytes),
    METHOD(version),
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "reelfeed._native",
                                        .m_methods = methods};

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
    return PyModuleDef_Init(&definition);
}
