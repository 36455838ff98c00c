/* reelfeed._native: handles in capsules, and the C API's calls with the GIL released. Checking and
 * converting arguments is left to the Python side, which passes names as tuples of bytes. */
#ifndef RF_PYTHON_NATIVE_H
#define RF_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <reelfeed/reelfeed.h>

#define WITHOUT_GIL(statement)                                                                     \
    do {                                                                                           \
        listen_to_waits();                                                                         \
        PyThreadState *saved = PyEval_SaveThread();                                                \
        statement;                                                                                 \
        PyEval_RestoreThread(saved);                                                               \
    } while (0)

// clang-format off
#define METHOD(name) {#name, name, METH_VARARGS, NULL}
// clang-format on

extern PyMethodDef array_methods[], geometry_methods[], dataset_methods[], loader_methods[],
    clips_methods[], page_file_methods[], preview_methods[], transform_methods[], view_methods[],
    writer_methods[];

/* waits.c: lets Ctrl-C end this thread's next call, and warns of outages. */
bool set_up_waits(void);
void listen_to_waits(void);
/* Sets the exception that ended a wait, if there is one. */
bool raise_interruption(void);

/* An `on_progress` whose user is a Python function, None or NULL. */
bool call_progress(void *callback, uint64_t done, uint64_t total);

/* Names and strings come from files, and need not be UTF-8. This loses nothing. None for NULL. */
PyObject *text(const char *string);
PyObject *text_of(const char *data, size_t size);

/* An exception that a callback raised comes first. */
PyObject *raise_error(const rf_error *err);
PyObject *none_or_error(rf_status status, const rf_error *err);
/* Takes over the result. */
PyObject *result_or_error(rf_status status, PyObject *result, const rf_error *err);

typedef PyObject *item_fn(const void *from, size_t index);
PyObject *list_of(size_t count, item_fn *item, const void *from);
item_fn number_item;

bool import_numpy(void);
PyObject *array_result(const rf_array *array);

/* A dict. Releases the batch. */
PyObject *batch_result(rf_status status, rf_batch *batch, const rf_error *err);

/* An Opened, which takes over the dataset. */
PyObject *dataset_result(rf_status status, rf_dataset *dataset, const rf_error *err);

/* Converters for PyArg_ParseTuple. */
int as_dataset(PyObject *capsule, rf_dataset **out);
int as_clips(PyObject *capsule, rf_clips **out);

/* None, or a tuple of bytes. The caller frees the list, also if parsing fails. */
int as_names(PyObject *tuple, void *names);

/* Tuples, whose lists are freed in the same way. */
int as_options(PyObject *tuple, void *options);
int as_inputs(PyObject *tuple, rf_input **out);
int as_datasets(PyObject *tuple, rf_dataset ***out);

/* Zeroed memory for a tuple's items and one more, for PyMem_Free. */
void *calloc_for(PyObject *tuple, size_t item_bytes);

#endif
