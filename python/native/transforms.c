/* The augmenter, statistics and the accounts of memory. */
#include "native.h"

static void drop_augmenter(PyObject *capsule)
{
    rf_augmenter_free(PyCapsule_GetPointer(capsule, "augmenter"));
}

static int as_augmenter(PyObject *capsule, rf_augmenter **out)
{
    *out = PyCapsule_GetPointer(capsule, "augmenter");
    return *out != NULL;
}

static PyObject *augmenter_create(PyObject *module, PyObject *args)
{
    const char *transforms;
    rf_augmenter_opts opts = RF_AUGMENTER_OPTS();
    if (!PyArg_ParseTuple(args, "skk", &transforms, &opts.seed, &opts.cache_entries))
        return NULL;
    rf_augmenter *augmenter;
    rf_error err;
    if (rf_augmenter_create(transforms, &opts, &augmenter, &err) != RF_OK)
        return raise_error(&err);
    PyObject *handle = PyCapsule_New(augmenter, "augmenter", drop_augmenter);
    if (!handle)
        rf_augmenter_free(augmenter);
    return handle;
}

static PyObject *augmenter_apply(PyObject *module, PyObject *args)
{
    rf_augmenter *augmenter;
    rf_input *input = NULL;
    const char *key;
    PyObject *result = NULL;
    if (PyArg_ParseTuple(args, "O&O&z", as_augmenter, &augmenter, as_inputs, &input, &key)) {
        const rf_array *array = NULL;
        rf_error err;
        rf_status status;
        WITHOUT_GIL(status = rf_augmenter_apply(augmenter, input, key, &array, &err));
        result = status == RF_OK ? array_result(array) : raise_error(&err);
        rf_array_release(array);
    }
    PyMem_Free(input);
    return result;
}

static PyObject *augmenter_stats(PyObject *module, PyObject *args)
{
    rf_augmenter *augmenter;
    if (!PyArg_ParseTuple(args, "O&", as_augmenter, &augmenter))
        return NULL;
    rf_augmenter_stats stats = rf_augmenter_get_stats(augmenter);
    return Py_BuildValue("kkkd", stats.calls, stats.hits, stats.misses, stats.seconds);
}

static bool heed_signals(void *unused, uint64_t done, uint64_t total)
{
    PyGILState_STATE state = PyGILState_Ensure();
    bool goes_on = PyErr_CheckSignals() == 0;
    PyGILState_Release(state);
    return goes_on;
}

static PyObject *clips_stats(PyObject *module, PyObject *args)
{
    rf_clips *clips;
    rf_stats_opts opts = RF_STATS_OPTS(.on_progress = heed_signals);
    Py_ssize_t bytes;
    if (!PyArg_ParseTuple(args, "O&y#kk", as_clips, &clips, &opts.quantiles, &bytes,
                          &opts.most_samples, &opts.seed))
        return NULL;
    opts.quantile_count = (size_t)bytes / sizeof *opts.quantiles;
    rf_batch *batch = NULL;
    rf_error err;
    rf_status status;
    WITHOUT_GIL(status = rf_clips_stats(clips, &opts, &batch, &err));
    return batch_result(status, batch, &err);
}

/* The total comes first. */
static PyObject *usage_item(const void *unused, size_t i)
{
    rf_memory_usage usage = i ? rf_memory_for((rf_purpose)(i - 1)) : rf_memory_total();
    return Py_BuildValue("s(kkk)", i ? rf_purpose_name((rf_purpose)(i - 1)) : "total",
                         usage.current, usage.peak, usage.allocations);
}

static PyObject *memory_usage(PyObject *module, PyObject *args)
{
    rf_purpose count = 0;
    while (rf_purpose_name(count))
        count++;
    return list_of((size_t)count + 1, usage_item, NULL);
}

static PyObject *raw_scope(rf_memory_scope s)
{
    return Py_BuildValue("kkkkk", s.initial, s.peak, s.final, s.allocations, s.slot);
}

static PyObject *memory_scope_begin(PyObject *module, PyObject *args)
{
    rf_memory_scope scope;
    rf_error err;
    return rf_memory_scope_begin(&scope, &err) == RF_OK ? raw_scope(scope) : raise_error(&err);
}

static PyObject *memory_scope_end(PyObject *module, PyObject *args)
{
    rf_memory_scope s;
    if (!PyArg_ParseTuple(args, "(kkkkk)", &s.initial, &s.peak, &s.final, &s.allocations, &s.slot))
        return NULL;
    rf_memory_scope_end(&s);
    return raw_scope(s);
}

PyMethodDef transform_methods[] = {
    METHOD(augmenter_create), METHOD(augmenter_apply), METHOD(augmenter_stats),
    METHOD(clips_stats),      METHOD(memory_usage),    METHOD(memory_scope_begin),
    METHOD(memory_scope_end), {NULL, NULL, 0, NULL},
};
