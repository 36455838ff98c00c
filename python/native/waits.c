/* The library may pass over the error of a wait that was ended, and so the exception is kept here.
 * It is raised with the call's error, or else once the main thread runs Python again. */
#include "native.h"

#include <pthread.h>

static unsigned long main_thread;
static struct {
    PyObject *type, *value, *traceback;
} pending; /* the main thread's alone */

static bool is_main_thread(void)
{
    return PyThread_get_thread_ident() == main_thread;
}

bool raise_interruption(void)
{
    if (!is_main_thread() || !pending.type)
        return false;
    PyErr_Restore(pending.type, pending.value, pending.traceback);
    pending.type = NULL;
    return true;
}

static int raise_if_still_pending(void *unused)
{
    return raise_interruption() ? -1 : 0;
}

static void tell(const char *outage)
{
    PyObject *errors = PyImport_ImportModule("reelfeed._errors");
    Py_XDECREF(errors ? PyObject_CallMethod(errors, "tell_outage", "N", text(outage)) : NULL);
    Py_XDECREF(errors);
}

static bool on_wait(void *unused, const char *outage)
{
    bool is_main = is_main_thread();
    if (is_main ? pending.type != NULL : !outage)
        return !is_main;
    PyGILState_STATE state = PyGILState_Ensure();
    bool had_error = PyErr_Occurred(); /* of a callback, and the call is ending */
    if (!had_error && PyErr_CheckSignals() == 0 && outage)
        tell(outage);
    if (!had_error && PyErr_Occurred() && is_main) {
        PyErr_Fetch(&pending.type, &pending.value, &pending.traceback);
        Py_AddPendingCall(raise_if_still_pending, NULL);
    } else if (!had_error && PyErr_Occurred()) {
        PyErr_WriteUnraisable(NULL);
    }
    PyGILState_Release(state);
    return !had_error && !(is_main && pending.type);
}

void listen_to_waits(void)
{
    rf_on_wait(on_wait, NULL);
}

static void in_child(void)
{
    main_thread = PyThread_get_thread_ident();
}

bool set_up_waits(void)
{
    PyObject *threading = PyImport_ImportModule("threading");
    PyObject *thread = threading ? PyObject_CallMethod(threading, "main_thread", NULL) : NULL;
    PyObject *number = thread ? PyObject_GetAttrString(thread, "ident") : NULL;
    main_thread = number ? PyLong_AsUnsignedLong(number) : 0;
    Py_XDECREF(number);
    Py_XDECREF(thread);
    Py_XDECREF(threading);
    pthread_atfork(NULL, NULL, in_child);
    return !PyErr_Occurred();
}

bool call_progress(void *callback, uint64_t done, uint64_t total)
{
    PyGILState_STATE state = PyGILState_Ensure();
    if (PyErr_CheckSignals() == 0 && callback && callback != Py_None)
        Py_XDECREF(PyObject_CallFunction(callback, "KK", (unsigned long long)done,
                                         (unsigned long long)total));
    bool goes_on = !PyErr_Occurred();
    PyGILState_Release(state);
    return goes_on;
}
