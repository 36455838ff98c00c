#include "native.h"

#include <stdlib.h>

static PyObject *preview(PyObject *module, PyObject *args)
{
    PyObject *source, *result = NULL;
    rf_preview_opts opts = RF_PREVIEW_OPTS();
    rf_dataset *dataset = NULL;
    rf_clips *clips = NULL;
    if (PyArg_ParseTuple(args, "OO&kkII", &source, as_names, &opts.keys, &opts.episode, &opts.seed,
                         &opts.frames, &opts.size) &&
        (PyCapsule_IsValid(source, "dataset") ? as_dataset(source, &dataset)
                                              : as_clips(source, &clips))) {
        uint8_t *png = NULL;
        size_t size = 0;
        rf_error err;
        rf_status status;
        WITHOUT_GIL(status = dataset ? rf_dataset_preview(dataset, &opts, &png, &size, &err)
                                     : rf_clips_preview(clips, &opts, &png, &size, &err));
        result = status == RF_OK ? PyBytes_FromStringAndSize((const char *)png, (Py_ssize_t)size)
                                 : raise_error(&err);
        free(png);
    }
    PyMem_Free((void *)opts.keys);
    return result;
}

PyMethodDef preview_methods[] = {METHOD(preview), {NULL, NULL, 0, NULL}};
