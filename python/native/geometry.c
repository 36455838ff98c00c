#include "fields.h"

const field geometry_fields[] = {
    FIELD(rf_geometry_opts, pose),
    FIELD(rf_geometry_opts, to),
    COUNTED(rf_geometry_opts, at, arms),
    COUNTED(rf_geometry_opts, angles, angle_count),
    FIELD(rf_geometry_opts, origin_pose),
    COUNTED(rf_geometry_opts, origin_at, origin_arms),
    FIELD(rf_geometry_opts, is_stepwise),
    FIELD(rf_geometry_opts, in_world_frame),
    END_OF_FIELDS,
};

static const field windows_fields[] = {
    PACKED(rf_windows, values),
    FIELD(rf_windows, count),
    FIELD(rf_windows, rows),
    FIELD(rf_windows, width),
    PACKED(rf_windows, origins),
    FIELD(rf_windows, origin_width),
    COUNTED(rf_windows, relative_dims, relative_dim_count),
    FIELD(rf_windows, is_delivered),
    END_OF_FIELDS,
};

/* The result's doubles, and its width. */
static PyObject *geometry_convert(PyObject *module, PyObject *args)
{
    rf_geometry_opts opts = RF_GEOMETRY_OPTS();
    rf_windows windows = RF_WINDOWS();
    PyObject *options, *values;
    if (!PyArg_ParseTuple(args, "OO", &options, &values) ||
        !read_fields(options, geometry_fields, &opts) ||
        !read_fields(values, windows_fields, &windows))
        return NULL;
    uint64_t width;
    rf_error err;
    if (rf_geometry_convert(&opts, &windows, &width, NULL, &err) != RF_OK)
        return raise_error(&err);
    PyObject *result = PyByteArray_FromStringAndSize(
        NULL, (Py_ssize_t)(windows.count * windows.rows * width * sizeof(double)));
    if (!result)
        return NULL;
    double *out = (double *)PyByteArray_AsString(result);
    rf_status status;
    WITHOUT_GIL(status = rf_geometry_convert(&opts, &windows, &width, out, &err));
    result = result_or_error(status, result, &err);
    return result ? Py_BuildValue("Nk", result, width) : NULL;
}

PyMethodDef geometry_methods[] = {METHOD(geometry_convert), {NULL, NULL, 0, NULL}};
