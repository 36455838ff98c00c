#include "native.h"

/* How long a wait may keep Ctrl-C waiting. */
#define SIGNAL_CHECK_MS 50

static void drop_loader(PyObject *capsule)
{
    rf_loader *loader = PyCapsule_GetPointer(capsule, "loader");
    WITHOUT_GIL(rf_loader_release(loader));
}

static int as_loader(PyObject *capsule, rf_loader **out)
{
    *out = PyCapsule_GetPointer(capsule, "loader");
    return *out != NULL;
}

static bool assign(void *callback, uint64_t first, size_t count, uint32_t world_size,
                   uint32_t *ranks)
{
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *packed = PyObject_CallFunction(callback, "KnI", (unsigned long long)first,
                                             (Py_ssize_t)count, world_size);
    bool ok = packed && (size_t)PyBytes_Size(packed) == count * sizeof *ranks;
    if (ok)
        memcpy(ranks, PyBytes_AsString(packed), count * sizeof *ranks);
    Py_XDECREF(packed);
    PyGILState_Release(state);
    return ok;
}

/* The callback gives None where it has failed. */
static bool sample(void *callback, uint64_t epoch, uint64_t *ids, size_t count)
{
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *packed = PyObject_CallFunction(callback, "k", epoch);
    bool ok = packed && packed != Py_None && (size_t)PyBytes_Size(packed) == count * sizeof *ids;
    if (ok)
        memcpy(ids, PyBytes_AsString(packed), count * sizeof *ids);
    PyErr_Clear();
    Py_XDECREF(packed);
    PyGILState_Release(state);
    return ok;
}

/* Into a list, since a warning may be raised, which it cannot be from here. */
static void note_skip(void *notes, uint64_t samples, const rf_error *cause)
{
    PyGILState_STATE state = PyGILState_Ensure();
    Py_XDECREF(PyObject_CallMethod(notes, "append", "((kN))", samples, text(cause->message)));
    PyErr_Clear();
    PyGILState_Release(state);
}

static int as_partition(PyObject *tuple, rf_partition_opts *out)
{
    Py_ssize_t bytes;
    *out = RF_PARTITION_OPTS(.assign = assign);
    return PyArg_ParseTuple(tuple, "IIkz#z#z#Odd", &out->kind, &out->num_partitions,
                            &out->hash_seed, &out->ranges, &bytes, &out->column, &bytes,
                            &out->episode_classes, &bytes, &out->user, &out->threshold,
                            &out->max_share);
}

static PyObject *loader_create(PyObject *module, PyObject *args)
{
    rf_clips *clips;
    rf_partition_opts partition;
    rf_loader_opts opts = RF_LOADER_OPTS(.partition = &partition, .on_skip = note_skip);
    Py_ssize_t bytes;
    if (!PyArg_ParseTuple(
            args, "O&I(III)kIIO&kiIkz#kO(kII)zkIIdO", as_clips, &clips, &opts.batch_size,
            &opts.shuffle, &opts.lanes, &opts.run_length, &opts.seed, &opts.rank, &opts.world_size,
            as_partition, &partition, &opts.flags, &opts.threads, &opts.prefetch, &opts.memory,
            &opts.checkpoint_path, &bytes, &opts.checkpoint_interval, &opts.sampler_user,
            &opts.sampler_length, &opts.sampler_rank, &opts.sampler_world_size, &opts.transforms,
            &opts.frame_cache, &opts.local_ranks, &opts.cuda_device, &opts.most_skipped,
            &opts.skip_user))
        return NULL;
    opts.sampler = opts.sampler_user == Py_None ? NULL : sample;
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

static PyObject *call_plain(PyObject *args, __typeof__(rf_loader_start) *call)
{
    rf_loader *loader;
    if (!PyArg_ParseTuple(args, "O&", as_loader, &loader))
        return NULL;
    rf_error err;
    rf_status status;
    WITHOUT_GIL(status = call(loader, &err));
    return status >= 0 ? PyBool_FromLong(status == RF_OK) : raise_error(&err);
}

static PyObject *loader_start(PyObject *module, PyObject *args)
{
    return call_plain(args, rf_loader_start);
}

static PyObject *loader_reset(PyObject *module, PyObject *args)
{
    return call_plain(args, rf_loader_reset);
}

static PyObject *loader_load_checkpoint(PyObject *module, PyObject *args)
{
    return call_plain(args, rf_loader_load_checkpoint);
}

static PyObject *loader_confirm(PyObject *module, PyObject *args)
{
    return call_plain(args, rf_loader_confirm);
}

static PyObject *loader_rewind(PyObject *module, PyObject *args)
{
    return call_plain(args, rf_loader_rewind);
}

static PyObject *call_with_number(PyObject *args, __typeof__(rf_loader_seek) *call)
{
    rf_loader *loader;
    unsigned long long number;
    if (!PyArg_ParseTuple(args, "O&K", as_loader, &loader, &number))
        return NULL;
    rf_error err;
    rf_status status;
    WITHOUT_GIL(status = call(loader, number, &err));
    return none_or_error(status, &err);
}

static PyObject *loader_set_epoch(PyObject *module, PyObject *args)
{
    return call_with_number(args, rf_loader_set_epoch);
}

static PyObject *loader_seek(PyObject *module, PyObject *args)
{
    return call_with_number(args, rf_loader_seek);
}

static PyObject *loader_get_state(PyObject *module, PyObject *args)
{
    rf_loader *loader;
    if (!PyArg_ParseTuple(args, "O&", as_loader, &loader))
        return NULL;
    char *json = NULL;
    rf_error err;
    rf_status status;
    WITHOUT_GIL(status = rf_loader_get_state(loader, &json, &err));
    PyObject *result = status == RF_OK ? text(json) : raise_error(&err);
    free(json);
    return result;
}

static PyObject *loader_set_state(PyObject *module, PyObject *args)
{
    rf_loader *loader;
    const char *json;
    if (!PyArg_ParseTuple(args, "O&s", as_loader, &loader, &json))
        return NULL;
    rf_error err;
    rf_status status;
    WITHOUT_GIL(status = rf_loader_set_state(loader, json, &err));
    return none_or_error(status, &err);
}

/* From packed rates, to packed health followed by packed batch sizes. */
static PyObject *loader_rebalance(PyObject *module, PyObject *args)
{
    rf_loader *loader;
    const double *rates;
    Py_ssize_t bytes;
    PyObject *result = PyArg_ParseTuple(args, "O&y#", as_loader, &loader, &rates, &bytes)
                           ? PyBytes_FromStringAndSize(NULL, bytes)
                           : NULL;
    if (!result)
        return NULL;
    char *out = PyBytes_AsString(result);
    rf_error err;
    rf_status status;
    WITHOUT_GIL(status = rf_loader_rebalance(loader, rates, (rf_health *)out,
                                             (uint32_t *)(out + bytes / 2), &err));
    return result_or_error(status, result, &err);
}

/* None at the end of the pass. */
static PyObject *loader_next(PyObject *module, PyObject *handle)
{
    rf_loader *loader;
    if (!as_loader(handle, &loader))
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

/* (batch, its seed), False if the time has run out, or None at the end. */
static PyObject *loader_next_ahead(PyObject *module, PyObject *args)
{
    rf_loader *loader;
    long long timeout_ms;
    if (!PyArg_ParseTuple(args, "O&L", as_loader, &loader, &timeout_ms))
        return NULL;
    rf_batch *batch = NULL;
    uint64_t seed = 0;
    rf_error err;
    rf_status status;
    WITHOUT_GIL(status = rf_loader_next_ahead(loader, timeout_ms, &batch, &seed, &err));
    if (status == RF_TIMEOUT || status == RF_END)
        return Py_NewRef(status == RF_END ? Py_None : Py_False);
    return Py_BuildValue("Nk", batch_result(status, batch, &err), seed);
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
#define FIELD(name) #name, stats.name
    return Py_BuildValue(
        "{sk sk sk sk sk sk sk sk sk sk sk sk sk sk sk sk sk sk sk sk sk "
        "sk sk sk sk sd sd sd sd sd sd ss}",
        FIELD(batches), FIELD(samples), FIELD(samples_repeated), FIELD(samples_dropped),
        FIELD(samples_skipped), FIELD(prefetch_hits), FIELD(prefetch_misses), FIELD(checkpoints),
        FIELD(requests), FIELD(retries), FIELD(bytes_read), FIELD(cache_hits), FIELD(cache_misses),
        FIELD(disk_cache_hits), FIELD(disk_cache_misses), FIELD(rows_decoded), FIELD(rows_written),
        FIELD(frames_decoded), FIELD(frames_delivered), FIELD(frame_cache_hits),
        FIELD(frame_cache_misses), FIELD(frame_cache_bytes), FIELD(threads), FIELD(memory_budget),
        FIELD(memory_peak), FIELD(mean_load_seconds), FIELD(wait_seconds), FIELD(wait_plan_seconds),
        FIELD(wait_read_seconds), FIELD(wait_decode_seconds), FIELD(wait_memory_seconds),
        FIELD(bottleneck));
#undef FIELD
}

PyMethodDef loader_methods[] = {
    METHOD(loader_create),     METHOD(loader_start),
    METHOD(loader_reset),      METHOD(loader_load_checkpoint),
    METHOD(loader_seek),       METHOD(loader_get_state),
    METHOD(loader_set_state),  METHOD(loader_rebalance),
    METHOD(loader_set_epoch),  {"loader_next", loader_next, METH_O, NULL},
    METHOD(loader_next_ahead), METHOD(loader_confirm),
    METHOD(loader_rewind),     METHOD(loader_stats),
    {NULL, NULL, 0, NULL},
};
