#include "fields.h"

static void drop_file(PyObject *capsule)
{
    rf_page_file_release(PyCapsule_GetPointer(capsule, "page file"));
}

static int as_file(PyObject *capsule, rf_page_file **out)
{
    *out = PyCapsule_GetPointer(capsule, "page file");
    return *out != NULL;
}

static const field open_fields[] = {
    FIELD(rf_page_file_opts, size),    FIELD(rf_page_file_opts, bytes_per_page),
    FIELD(rf_page_file_opts, entries), FLAG(rf_page_file_opts, "direct", RF_PAGE_FILE_DIRECT),
    FIELD(rf_page_file_opts, timeout), END_OF_FIELDS,
};

static PyObject *page_file_open(PyObject *module, PyObject *args)
{
    const char *path;
    PyObject *options;
    rf_page_file_opts opts = RF_PAGE_FILE_OPTS();
    if (!PyArg_ParseTuple(args, "yO", &path, &options) || !read_fields(options, open_fields, &opts))
        return NULL;
    rf_page_file *file;
    rf_error err;
    rf_status status;
    WITHOUT_GIL(status = rf_page_file_open(path, &opts, &file, &err));
    if (status != RF_OK)
        return raise_error(&err);
    PyObject *handle = PyCapsule_New(file, "page file", drop_file);
    if (handle)
        return Py_BuildValue("Ns", handle, rf_page_file_backend(file));
    rf_page_file_release(file);
    return NULL;
}

/* A tuple of (offset, size, address), freed as names are. */
static int as_pages(PyObject *tuple, rf_page **out)
{
    *out = calloc_for(tuple, sizeof **out);
    for (Py_ssize_t i = 0; *out && i < PyTuple_Size(tuple); i++) {
        long long offset, size;
        PyObject *address;
        if (!PyArg_ParseTuple(PyTuple_GetItem(tuple, i), "LLO", &offset, &size, &address))
            return 0;
        (*out)[i] = (rf_page){
            .offset = (uint64_t)offset, .size = (uint64_t)size, .data = PyLong_AsVoidPtr(address)};
    }
    return *out != NULL;
}

static PyObject *done_item(const void *pages, size_t i)
{
    return PyLong_FromUnsignedLongLong(((const rf_page *)pages)[i].done);
}

/* The verb is "r", "w", or "c" to check. */
static PyObject *page_file_run(PyObject *module, PyObject *args)
{
    rf_page_file *file;
    rf_page *pages = NULL;
    PyObject *result = NULL;
    int verb;
    if (PyArg_ParseTuple(args, "O&O&C", as_file, &file, as_pages, &pages, &verb)) {
        size_t count = (size_t)PyTuple_Size(PyTuple_GetItem(args, 1));
        rf_error err;
        rf_status status;
        WITHOUT_GIL(status = verb == 'r'   ? rf_page_file_read(file, pages, count, &err)
                             : verb == 'w' ? rf_page_file_write(file, pages, count, &err)
                                           : rf_page_file_check(file, pages, count, &err));
        result = status == RF_OK ? list_of(count, done_item, pages) : raise_error(&err);
    }
    PyMem_Free(pages);
    return result;
}

static PyObject *page_file_flush(PyObject *module, PyObject *args)
{
    rf_page_file *file;
    if (!PyArg_ParseTuple(args, "O&", as_file, &file))
        return NULL;
    rf_error err;
    rf_status status;
    WITHOUT_GIL(status = rf_page_file_flush(file, &err));
    return none_or_error(status, &err);
}

static PyObject *page_file_close(PyObject *module, PyObject *args)
{
    rf_page_file *file;
    if (!PyArg_ParseTuple(args, "O&", as_file, &file))
        return NULL;
    WITHOUT_GIL(rf_page_file_close(file));
    return Py_NewRef(Py_None);
}

PyMethodDef page_file_methods[] = {
    METHOD(page_file_open),  METHOD(page_file_run), METHOD(page_file_flush),
    METHOD(page_file_close), {NULL, NULL, 0, NULL},
};
