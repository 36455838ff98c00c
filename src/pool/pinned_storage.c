/* Host memory that the CUDA driver has page-locked. The driver is loaded when it is first asked
 * for, so nothing of CUDA's is needed to build. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/checked.h"
#include "pool/host_storage.h"

#define FOR_ALL_CONTEXTS 1 /* CU_MEMHOSTREGISTER_PORTABLE */
#define PAGE 65536         /* the largest that a kernel may have: none can be locked twice */

/* Each returns 0 for success. */
typedef struct driver {
    int (*init)(unsigned flags);
    int (*get_device)(int *device, int ordinal);
    int (*retain_context)(void **context, int device);
    int (*release_context)(int device);
    int (*push_context)(void *context);
    int (*pop_context)(void **context);
    int (*lock)(void *data, size_t bytes, unsigned flags);
    int (*unlock)(void *data);
} driver;

typedef struct pinning {
    driver cuda;
    int device;
    void *context;
} pinning;

static rf_status load(driver *out, rf_error *err)
{
    static const char *const names[] = {"cuInit",
                                        "cuDeviceGet",
                                        "cuDevicePrimaryCtxRetain",
                                        "cuDevicePrimaryCtxRelease_v2",
                                        "cuCtxPushCurrent_v2",
                                        "cuCtxPopCurrent_v2",
                                        "cuMemHostRegister_v2",
                                        "cuMemHostUnregister"};
    _Static_assert(sizeof names == sizeof *out, "");
    const char *path = getenv("REELFEED_CUDA_LIBRARY");
    void *library = dlopen(path && *path ? path : "libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    for (size_t i = 0; i < RF_COUNT_OF(names); i++) {
        void *function = library ? dlsym(library, names[i]) : NULL;
        if (!function)
            return rf_fail(err, RF_ERR_UNSUPPORTED, "pinned memory needs the CUDA driver: %s",
                           dlerror());
        memcpy((char *)out + i * sizeof function, &function, sizeof function);
    }
    return RF_OK;
}

/* The pool calls on any thread, and none of those has a context of its own. */
static bool set_locked(const pinning *p, void *data, size_t bytes, bool is_locked)
{
    if (p->cuda.push_context(p->context) != 0)
        return false;
    int result = is_locked ? p->cuda.lock(data, bytes, FOR_ALL_CONTEXTS) : p->cuda.unlock(data);
    p->cuda.pop_context(&(void *){NULL});
    return result == 0;
}

static void *allocate(void *user, size_t bytes)
{
    bytes = rf_round_up(bytes, PAGE);
    void *data = rf_host_map(bytes);
    if (!data || set_locked(user, data, bytes, true))
        return data;
    rf_host_unmap(data, bytes);
    return NULL;
}

static void give_back(void *user, void *data, size_t bytes)
{
    set_locked(user, data, 0, false);
    rf_host_unmap(data, rf_round_up(bytes, PAGE));
}

static void close_storage(void *user)
{
    const pinning *p = user;
    p->cuda.release_context(p->device);
    rf_free(p);
}

rf_status rf_pinned_storage(uint32_t device, rf_storage *out, rf_error *err)
{
    pinning *p = rf_malloc(sizeof *p);
    rf_status status = p ? load(&p->cuda, err) : rf_no_memory(err);
    int code = status == RF_OK ? p->cuda.init(0) : 0;
    if (status == RF_OK && !code && !(code = p->cuda.get_device(&p->device, (int)device)))
        code = p->cuda.retain_context(&p->context, p->device);
    if (code)
        status =
            rf_fail(err, RF_ERR_UNSUPPORTED,
                    "pinned memory needs CUDA device %u: the driver gives error %d", device, code);
    if (status == RF_OK)
        *out = (rf_storage){p, allocate, give_back, close_storage};
    else
        rf_free(p);
    return status;
}
