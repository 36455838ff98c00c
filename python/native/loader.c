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
    return none_or_error(status, &err);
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
    return none_or_error(status, &err);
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
    return Py_BuildValue("{sK sK sK sK sK sK sK sK sK sK sK sK sd}", COUNT(batches), COUNT(samples),
                         COUNT(requests), COUNT(retries), COUNT(bytes_read), COUNT(rows_decoded),
                         COUNT(rows_written), COUNT(frames_decoded), COUNT(frames_written),
                         COUNT(threads), COUNT(memory_budget), COUNT(memory_peak), "wait_seconds",
                         stats.wait_seconds);
#undef COUNT
}

PyMethodDef loader_methods[] = {
    METHOD(loader_create), METHOD(loader_start), METHOD(loader_set_epoch),
    METHOD(loader_next),   METHOD(loader_stats), {NULL, NULL, 0, NULL},
};
