/* Turns arrays into NumPy's, without a copy, and values of any length into nested lists. It is done
 * here because a training step leaves the interpreter's caches cold. */
#include "native.h"

#define NPY_NO_DEPRECATED_API NPY_1_23_API_VERSION
#define NPY_TARGET_VERSION NPY_1_23_API_VERSION
#include <numpy/arrayobject.h>

/* NumPy has no bfloat16. */
static const int numpy_types[] = {
    [RF_BOOL] = NPY_BOOL,       [RF_INT8] = NPY_INT8,       [RF_UINT8] = NPY_UINT8,
    [RF_INT16] = NPY_INT16,     [RF_UINT16] = NPY_UINT16,   [RF_INT32] = NPY_INT32,
    [RF_UINT32] = NPY_UINT32,   [RF_INT64] = NPY_INT64,     [RF_UINT64] = NPY_UINT64,
    [RF_FLOAT16] = NPY_FLOAT16, [RF_FLOAT32] = NPY_FLOAT32, [RF_FLOAT64] = NPY_FLOAT64,
    [RF_BFLOAT16] = NPY_UINT16};

bool import_numpy(void)
{
    return PyArray_ImportNumPyAPI() == 0;
}

static PyObject *value_at(const rf_array *array, size_t i)
{
    const char *data = (const char *)array->data + array->offsets[i];
    size_t size = array->offsets[i + 1] - array->offsets[i], width = rf_dtype_size(array->dtype);
    if (array->nulls && array->nulls[i])
        return Py_NewRef(Py_None);
    if (!width)
        return array->dtype == RF_STRING ? text_of(data, size)
                                         : PyBytes_FromStringAndSize(data, (Py_ssize_t)size);
    npy_intp count = (npy_intp)(size / width);
    PyObject *numbers = PyArray_SimpleNew(1, &count, numpy_types[array->dtype]);
    if (numbers)
        memcpy(PyArray_DATA((PyArrayObject *)numbers), data, (size_t)count * width);
    return numbers;
}

/* What the axes before `axis` have picked: the `number`th of all such parts. */
typedef struct part {
    const rf_array *array;
    uint32_t axis;
    size_t number;
} part;

static item_fn part_item;

static PyObject *values_of(part p)
{
    return p.axis == p.array->ndim ? value_at(p.array, p.number)
                                   : list_of(p.array->shape[p.axis], part_item, &p);
}

static PyObject *part_item(const void *from, size_t i)
{
    const part *p = from;
    return values_of((part){p->array, p->axis + 1, p->number * p->array->shape[p->axis] + i});
}

static void drop_array(PyObject *capsule)
{
    rf_array_release(PyCapsule_GetPointer(capsule, "array"));
}

PyObject *array_result(const rf_array *array)
{
    if (array->offsets)
        return values_of((part){.array = array});
    PyObject *owner = PyCapsule_New((void *)array, "array", drop_array);
    if (!owner)
        return NULL;
    rf_array_retain(array);
    PyObject *result = PyArray_SimpleNewFromData((int)array->ndim, (const npy_intp *)array->shape,
                                                 numpy_types[array->dtype], array->data);
    if (!result)
        Py_DECREF(owner);
    else if (PyArray_SetBaseObject((PyArrayObject *)result, owner) != 0)
        Py_CLEAR(result);
    return result;
}

PyObject *batch_result(rf_status status, rf_batch *batch, const rf_error *err)
{
    if (status != RF_OK)
        return raise_error(err);
    PyObject *dict = PyDict_New();
    for (size_t i = 0; dict && i < rf_batch_count(batch); i++) {
        const rf_array *array = rf_batch_at(batch, i);
        PyObject *key = text(array->name), *value = key ? array_result(array) : NULL;
        if (!value || PyDict_SetItem(dict, key, value) != 0)
            Py_CLEAR(dict);
        Py_XDECREF(key);
        Py_XDECREF(value);
    }
    rf_batch_release(batch);
    return dict;
}

static PyObject *holds_bfloat16(PyObject *module, PyObject *args)
{
    PyObject *base;
    if (!PyArg_ParseTuple(args, "O", &base))
        return NULL;
    const rf_array *array =
        PyCapsule_IsValid(base, "array") ? PyCapsule_GetPointer(base, "array") : NULL;
    return PyBool_FromLong(array && array->dtype == RF_BFLOAT16);
}

PyMethodDef array_methods[] = {METHOD(holds_bfloat16), {NULL, NULL, 0, NULL}};
