#include "fields.h"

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

static const field partition_fields[] = {
    FIELD(rf_partition_opts, kind),      FIELD(rf_partition_opts, num_partitions),
    FIELD(rf_partition_opts, hash_seed), PACKED(rf_partition_opts, ranges),
    FIELD(rf_partition_opts, column),    PACKED(rf_partition_opts, episode_classes),
    FIELD(rf_partition_opts, user),      FIELD(rf_partition_opts, threshold),
    FIELD(rf_partition_opts, max_share), END_OF_FIELDS,
};

static const field loader_fields[] = {
    FIELD(rf_loader_opts, batch_size),
    FIELD(rf_loader_opts, shuffle),
    FIELD(rf_loader_opts, lanes),
    FIELD(rf_loader_opts, run_length),
    FIELD(rf_loader_opts, seed),
    FIELD(rf_loader_opts, rank),
    FIELD(rf_loader_opts, world_size),
    FLAG(rf_loader_opts, "drop_last", RF_LOADER_DROP_LAST),
    FLAG(rf_loader_opts, "uneven", RF_LOADER_UNEVEN),
    FLAG(rf_loader_opts, "with_ids", RF_LOADER_WITH_IDS),
    FLAG(rf_loader_opts, "endless", RF_LOADER_ENDLESS),
    FLAG(rf_loader_opts, "follow", RF_LOADER_FOLLOWS),
    FLAG(rf_loader_opts, "pinned", RF_LOADER_PINNED),
    FIELD(rf_loader_opts, threads),
    FIELD(rf_loader_opts, prefetch),
    FIELD(rf_loader_opts, memory),
    FIELD(rf_loader_opts, checkpoint_path),
    FIELD(rf_loader_opts, checkpoint_interval),
    FIELD(rf_loader_opts, sampler_user),
    FIELD(rf_loader_opts, sampler_length),
    FIELD(rf_loader_opts, sampler_rank),
    FIELD(rf_loader_opts, sampler_world_size),
    FIELD(rf_loader_opts, transforms),
    FIELD(rf_loader_opts, frame_cache),
    FIELD(rf_loader_opts, frame_folder),
    FIELD(rf_loader_opts, frame_folder_size),
    FIELD(rf_loader_opts, block_size),
    FIELD(rf_loader_opts, local_ranks),
    FIELD(rf_loader_opts, cuda_device),
    FIELD(rf_loader_opts, most_skipped),
    FIELD(rf_loader_opts, skip_user),
    END_OF_FIELDS,
};

static PyObject *loader_create(PyObject *module, PyObject *args)
{
    rf_clips *clips;
    PyObject *options, *partition_options;
    rf_partition_opts partition = RF_PARTITION_OPTS(.assign = assign);
    rf_loader_opts opts = RF_LOADER_OPTS(.partition = &partition, .on_skip = note_skip);
    if (!PyArg_ParseTuple(args, "O&OO", as_clips, &clips, &options, &partition_options) ||
        !read_fields(options, loader_fields, &opts) ||
        !read_fields(partition_options, partition_fields, &partition))
        return NULL;
    opts.sampler = opts.sampler_user ? sample : NULL;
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

static PyObject *loader_hold(PyObject *module, PyObject *args)
{
    return call_plain(args, rf_loader_hold);
}

static PyObject *loader_progress(PyObject *module, PyObject *args)
{
    rf_loader *loader;
    if (!PyArg_ParseTuple(args, "O&", as_loader, &loader))
        return NULL;
    rf_loader_progress progress;
    rf_error err;
    rf_status status;
    WITHOUT_GIL(status = rf_loader_get_progress(loader, &progress, &err));
    return status == RF_OK ? PyLong_FromLong(progress) : raise_error(&err);
}

static PyObject *loader_move(PyObject *module, PyObject *args)
{
    rf_loader *loader;
    rf_clips *clips;
    const char *snapshot;
    int keeps_episodes;
    if (!PyArg_ParseTuple(args, "O&O&sp", as_loader, &loader, as_clips, &clips, &snapshot,
                          &keeps_episodes))
        return NULL;
    rf_error err;
    rf_status status;
    WITHOUT_GIL(status = rf_loader_move(loader, clips, snapshot, keeps_episodes, &err));
    return status == RF_OK ? PyLong_FromUnsignedLongLong(rf_loader_length(loader))
                           : raise_error(&err);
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

static const field stats_fields[] = {
    FIELD(rf_loader_stats, batches),
    FIELD(rf_loader_stats, samples),
    FIELD(rf_loader_stats, samples_repeated),
    FIELD(rf_loader_stats, samples_dropped),
    FIELD(rf_loader_stats, samples_skipped),
    FIELD(rf_loader_stats, prefetch_hits),
    FIELD(rf_loader_stats, prefetch_misses),
    FIELD(rf_loader_stats, checkpoints),
    FIELD(rf_loader_stats, requests),
    FIELD(rf_loader_stats, retries),
    FIELD(rf_loader_stats, bytes_read),
    FIELD(rf_loader_stats, cache_hits),
    FIELD(rf_loader_stats, cache_misses),
    FIELD(rf_loader_stats, disk_cache_hits),
    FIELD(rf_loader_stats, disk_cache_misses),
    FIELD(rf_loader_stats, rows_decoded),
    FIELD(rf_loader_stats, rows_written),
    FIELD(rf_loader_stats, frames_decoded),
    FIELD(rf_loader_stats, frames_delivered),
    FIELD(rf_loader_stats, frame_cache_hits),
    FIELD(rf_loader_stats, frame_cache_misses),
    FIELD(rf_loader_stats, frame_cache_bytes),
    FIELD(rf_loader_stats, frame_folder_hits),
    FIELD(rf_loader_stats, frame_folder_writes),
    FIELD(rf_loader_stats, frames_without_cache),
    FIELD(rf_loader_stats, frames_with_cache),
    FIELD(rf_loader_stats, frames_with_blocks),
    FIELD(rf_loader_stats, all_frames_bytes),
    FIELD(rf_loader_stats, threads),

    FIELD(rf_loader_stats, memory_budget),
    FIELD(rf_loader_stats, memory_peak),
    FIELD(rf_loader_stats, mean_load_seconds),
    FIELD(rf_loader_stats, wait_seconds),
    FIELD(rf_loader_stats, wait_plan_seconds),
    FIELD(rf_loader_stats, wait_read_seconds),
    FIELD(rf_loader_stats, wait_decode_seconds),
    FIELD(rf_loader_stats, wait_memory_seconds),
    END_OF_FIELDS,
};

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
    PyObject *dict = dict_of_fields(stats_fields, &stats);
    PyObject *words = dict ? Py_BuildValue("{ss ss sO}", "bottleneck", stats.bottleneck, "advice",
                                           stats.advice, "is_frame_folder_full",
                                           stats.is_frame_folder_full ? Py_True : Py_False)
                           : NULL;
    if (!words || PyDict_Update(dict, words) != 0)
        Py_CLEAR(dict);
    Py_XDECREF(words);
    return dict;
}

static PyObject *frame_folder_bytes(PyObject *module, PyObject *args)
{
    const char *folder;
    if (!PyArg_ParseTuple(args, "y", &folder))
        return NULL;
    rf_frame_folder_usage usage = RF_FRAME_FOLDER_USAGE_INIT;
    rf_error err;
    rf_status status;
    WITHOUT_GIL(status = rf_frame_folder_measure(folder, &usage, &err));
    return status == RF_OK ? PyLong_FromUnsignedLongLong(usage.bytes) : raise_error(&err);
}

static PyObject *frame_folder_clear(PyObject *module, PyObject *args)
{
    const char *folder;
    if (!PyArg_ParseTuple(args, "y", &folder))
        return NULL;
    rf_error err;
    rf_status status;
    WITHOUT_GIL(status = rf_frame_folder_clear(folder, &err));
    return none_or_error(status, &err);
}

PyMethodDef loader_methods[] = {
    METHOD(frame_folder_bytes), METHOD(frame_folder_clear),
    METHOD(loader_create),      METHOD(loader_start),
    METHOD(loader_reset),       METHOD(loader_load_checkpoint),
    METHOD(loader_seek),        METHOD(loader_get_state),
    METHOD(loader_set_state),   METHOD(loader_rebalance),
    METHOD(loader_set_epoch),   {"loader_next", loader_next, METH_O, NULL},
    METHOD(loader_next_ahead),  METHOD(loader_confirm),
    METHOD(loader_rewind),      METHOD(loader_hold),
    METHOD(loader_progress),    METHOD(loader_move),
    METHOD(loader_stats),       {NULL, NULL, 0, NULL},
};
