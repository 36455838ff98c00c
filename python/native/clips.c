#include "fields.h"

static void drop_clips(PyObject *capsule)
{
    rf_clips *clips = PyCapsule_GetPointer(capsule, "clips");
    WITHOUT_GIL(rf_clips_release(clips));
}

int as_clips(PyObject *capsule, rf_clips **out)
{
    *out = PyCapsule_GetPointer(capsule, "clips");
    return *out != NULL;
}

/* A MadeClips. */
static PyObject *clips_result(rf_status status, rf_clips *clips, const rf_error *err)
{
    if (status != RF_OK)
        return raise_error(err);
    unsigned long long count = rf_clips_count(clips), total = rf_clips_total(clips);
    bool draws = rf_clips_draw(clips);
    PyObject *handle = PyCapsule_New(clips, "clips", drop_clips);
    if (!handle)
        rf_clips_release(clips);
    return Py_BuildValue("NKKO", handle, count, total, draws ? Py_True : Py_False);
}

static const field more_fields[] = {
    PACKED(rf_window_opts, rows),
    FIELD(rf_window_opts, between),
    FIELD(rf_window_opts, zero),
    NESTED(rf_window_opts, geometry, geometry_fields),
    FIELD(rf_window_opts, relative_offset),
    FIELD(rf_window_opts, relative_zero),
    FIELD(rf_window_opts, has_no_axis),
    LIST(rf_window_opts, one_of, as_names),
    PACKED(rf_window_opts, weights),
    FIELD(rf_window_opts, group),
    FIELD(rf_window_opts, dropout),
    END_OF_FIELDS,
};

static const field window_fields[] = {
    FIELD(rf_key_offsets, key),
    FIELD(rf_key_offsets, count),
    PACKED(rf_key_offsets, offsets),
    PACKED(rf_key_offsets, seconds),
    FIELD(rf_key_offsets, column),
    FIELD(rf_key_offsets, pad),
    FIELD(rf_key_offsets, mask),
    FIELD(rf_key_offsets, slides),
    FIELD(rf_key_offsets, relative_to),
    COUNTED(rf_key_offsets, relative_dims, relative_dim_count),
    NESTED(rf_key_offsets, more, more_fields),
    END_OF_FIELDS,
};

static const field goal_fields[] = {
    LIST(rf_goal_opts, keys, as_options),
    FIELD(rf_goal_opts, random),
    FIELD(rf_goal_opts, geometric),
    FIELD(rf_goal_opts, uniform),
    FIELD(rf_goal_opts, current),
    FIELD(rf_goal_opts, gamma),
    FIELD(rf_goal_opts, current_steps),
    FIELD(rf_goal_opts, seed),
    END_OF_FIELDS,
};

static const field clips_fields[] = {
    FIELD(rf_clips_opts, num_steps),
    FIELD(rf_clips_opts, frameskip),
    LIST(rf_clips_opts, keys_to_load, as_names),
    LIST(rf_clips_opts, keys_to_cache, as_names),
    EACH(rf_clips_opts, offsets, window_fields),
    FIELD(rf_clips_opts, drop_first),
    FIELD(rf_clips_opts, drop_last),
    FIELD(rf_clips_opts, transforms),
    LIST(rf_clips_opts, dense, as_names),
    LIST(rf_clips_opts, summed, as_names),
    FIELD(rf_clips_opts, where),
    COUNTED(rf_clips_opts, ranges, range_count),
    END_OF_FIELDS,
};

static PyObject *clips_create(PyObject *module, PyObject *args)
{
    rf_dataset *dataset;
    rf_clips_opts opts = RF_CLIPS_OPTS();
    rf_goal_opts goals = RF_GOAL_OPTS();
    PyObject *options, *goal_options, *result = NULL;
    if (PyArg_ParseTuple(args, "O&OO", as_dataset, &dataset, &options, &goal_options) &&
        read_fields(options, clips_fields, &opts) &&
        read_fields(goal_options, goal_fields, &goals)) {
        rf_clips *clips = NULL;
        rf_error err;
        rf_status status;
        opts.goals = goals.keys ? &goals : NULL;
        WITHOUT_GIL(status = rf_clips_create(dataset, &opts, &clips, &err));
        result = clips_result(status, clips, &err);
    }
    free_fields(clips_fields, &opts);
    free_fields(goal_fields, &goals);
    return result;
}

static void drop_reader(PyObject *capsule)
{
    rf_reader *reader = PyCapsule_GetPointer(capsule, "reader");
    WITHOUT_GIL(rf_reader_free(reader));
}

static int as_reader(PyObject *capsule, rf_reader **out)
{
    *out = PyCapsule_GetPointer(capsule, "reader");
    return *out != NULL;
}

static PyObject *reader_create(PyObject *module, PyObject *args)
{
    rf_clips *clips;
    rf_reader_opts opts = RF_READER_OPTS();
    if (!PyArg_ParseTuple(args, "O&k", as_clips, &clips, &opts.cache_entries))
        return NULL;
    rf_reader *reader;
    rf_error err;
    if (rf_reader_create(clips, &opts, &reader, &err) != RF_OK)
        return raise_error(&err);
    PyObject *handle = PyCapsule_New(reader, "reader", drop_reader);
    if (!handle)
        rf_reader_free(reader);
    return handle;
}

static PyObject *reader_read(PyObject *module, PyObject *args)
{
    rf_reader *reader;
    uint64_t epoch;
    const uint64_t *ids;
    Py_ssize_t bytes;
    if (!PyArg_ParseTuple(args, "O&ky#", as_reader, &reader, &epoch, &ids, &bytes))
        return NULL;
    rf_batch *batch = NULL;
    rf_error err;
    rf_status status;
    WITHOUT_GIL(status =
                    rf_reader_read(reader, epoch, ids, (size_t)bytes / sizeof *ids, &batch, &err));
    return batch_result(status, batch, &err);
}

static PyObject *reader_stats(PyObject *module, PyObject *args)
{
    rf_reader *reader;
    if (!PyArg_ParseTuple(args, "O&", as_reader, &reader))
        return NULL;
    rf_cache_stats stats = rf_reader_cache_stats(reader);
    return Py_BuildValue("{sk sk sk}", "hits", stats.hits, "misses", stats.misses, "bytes",
                         stats.bytes);
}

static PyObject *clips_select(PyObject *module, PyObject *args)
{
    rf_clips *source, *clips = NULL;
    const uint64_t *ids;
    Py_ssize_t bytes;
    if (!PyArg_ParseTuple(args, "O&y#", as_clips, &source, &ids, &bytes))
        return NULL;
    rf_error err;
    rf_status status;
    WITHOUT_GIL(status = rf_clips_select(source, ids, (size_t)bytes / sizeof *ids, &clips, &err));
    return clips_result(status, clips, &err);
}

static PyObject *clips_fix_ids(PyObject *module, PyObject *args)
{
    rf_clips *clips;
    const uint64_t *ids;
    Py_ssize_t bytes;
    PyObject *result = PyArg_ParseTuple(args, "O&y#", as_clips, &clips, &ids, &bytes)
                           ? PyBytes_FromStringAndSize(NULL, bytes)
                           : NULL;
    if (!result)
        return NULL;
    uint64_t *out = (uint64_t *)PyBytes_AsString(result);
    rf_error err;
    rf_status status;
    WITHOUT_GIL(status = rf_clips_fix_ids(clips, ids, (size_t)bytes / sizeof *ids, out, &err));
    return result_or_error(status, result, &err);
}

static PyObject *clips_count_by_episode(PyObject *module, PyObject *args)
{
    rf_clips *clips;
    Py_ssize_t episodes;
    PyObject *result =
        PyArg_ParseTuple(args, "O&n", as_clips, &clips, &episodes)
            ? PyBytes_FromStringAndSize(NULL, episodes * (Py_ssize_t)sizeof(uint64_t))
            : NULL;
    if (!result)
        return NULL;
    uint64_t *out = (uint64_t *)PyBytes_AsString(result);
    rf_error err;
    rf_status status;
    WITHOUT_GIL(status = rf_clips_count_by_episode(clips, out, (size_t)episodes, &err));
    return result_or_error(status, result, &err);
}

static PyObject *clips_weight(PyObject *module, PyObject *args)
{
    rf_clips *source, *clips = NULL;
    const double *weights;
    Py_ssize_t bytes;
    unsigned long length;
    if (!PyArg_ParseTuple(args, "O&y#k", as_clips, &source, &weights, &bytes, &length))
        return NULL;
    rf_error err;
    rf_status status;
    WITHOUT_GIL(status = rf_clips_weight(source, weights, length, &clips, &err));
    return clips_result(status, clips, &err);
}

static PyObject *clips_one_per_episode(PyObject *module, PyObject *args)
{
    rf_clips *source, *clips = NULL;
    if (!PyArg_ParseTuple(args, "O&", as_clips, &source))
        return NULL;
    rf_error err;
    rf_status status;
    WITHOUT_GIL(status = rf_clips_one_per_episode(source, &clips, &err));
    return clips_result(status, clips, &err);
}

static PyObject *clips_mix(PyObject *module, PyObject *args)
{
    PyObject *tuple, *result = NULL;
    const double *weights;
    Py_ssize_t bytes, count = 0;
    unsigned long length;
    if (!PyArg_ParseTuple(args, "Oz#k", &tuple, &weights, &bytes, &length))
        return NULL;
    rf_clips **sources = calloc_for(tuple, sizeof(rf_clips *)), *mix = NULL;
    while (sources && count < PyTuple_Size(tuple) &&
           as_clips(PyTuple_GetItem(tuple, count), &sources[count]))
        count++;
    if (!PyErr_Occurred()) {
        rf_error err;
        rf_status status;
        WITHOUT_GIL(status = rf_clips_mix(sources, weights, (size_t)count, length, &mix, &err));
        result = clips_result(status, mix, &err);
    }
    PyMem_Free(sources);
    return result;
}

PyMethodDef clips_methods[] = {METHOD(clips_create),
                               METHOD(reader_create),
                               METHOD(reader_read),
                               METHOD(reader_stats),
                               METHOD(clips_select),
                               METHOD(clips_weight),
                               METHOD(clips_mix),
                               METHOD(clips_fix_ids),
                               METHOD(clips_count_by_episode),
                               METHOD(clips_one_per_episode),
                               {NULL, NULL, 0, NULL}};
