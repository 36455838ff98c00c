#include "io/pages/usrbio.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>

#include "base/checked.h"
#include "io/pages/usrbio_abi.h"

#define FUSE_TYPE 0x65735546
#define ASK_MAGIC _IOR('h', 2, uint32_t)
#define MAGIC 0x8f3f5fffu

const rf_usrbio *_Atomic rf_usrbio_library;

// clang-format off
#define SYMBOL(name) {"hf3fs_" #name, offsetof(rf_usrbio, name)}
// clang-format on

/* It is never unloaded: it keeps a table of the process's descriptors. */
static rf_status load(const char *name, rf_error *err)
{
    static const struct {
        const char *name;
        size_t offset;
    } symbols[] = {SYMBOL(is_hf3fs),   SYMBOL(extract_mount_point),
                   SYMBOL(iovcreate),  SYMBOL(iovunlink),
                   SYMBOL(iovdestroy), SYMBOL(iorcreate4),
                   SYMBOL(iordestroy), SYMBOL(reg_fd),
                   SYMBOL(dereg_fd),   SYMBOL(prep_io),
                   SYMBOL(submit_ios), SYMBOL(wait_for_ios)};
    static rf_usrbio kept;
    static atomic_bool is_being_kept;
    void *handle = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    rf_usrbio found;
    for (size_t i = 0; i < RF_COUNT_OF(symbols); i++) {
        void *function = handle ? dlsym(handle, symbols[i].name) : NULL;
        if (!function)
            return rf_fail(err, RF_ERR_ARGUMENT, "REELFEED_3FS_LIBRARY: %s", dlerror());
        memcpy((char *)&found + symbols[i].offset, &function, sizeof function);
    }
    if (!atomic_exchange(&is_being_kept, true)) {
        kept = found;
        rf_usrbio_library = &kept;
    }
    return RF_OK;
}

rf_status rf_usrbio_set_up(rf_error *err)
{
    const char *name = getenv("REELFEED_3FS_LIBRARY");
    return name && *name && !rf_usrbio_library ? load(name, err) : RF_OK;
}

/* Loading the library costs a table as large as the hard descriptor limit, so ask the kernel. */
static bool is_on_3fs(int fd)
{
    struct statfs system;
    uint32_t magic = 0;
    return fstatfs(fd, &system) == 0 && system.f_type == FUSE_TYPE &&
           ioctl(fd, ASK_MAGIC, &magic) == 0 && magic == MAGIC;
}

bool rf_usrbio_register(int fd, const char *path, rf_mount *mount)
{
    if (!rf_usrbio_library && is_on_3fs(fd))
        (void)load("libhf3fs_api_shared.so", NULL);
    const rf_usrbio *library = rf_usrbio_library;
    if (!library || !library->is_hf3fs(fd))
        return false;
    char *real = realpath(path, NULL); /* the library throws at a path that is missing */
    int length = real ? library->extract_mount_point(mount->path, sizeof mount->path, real) : -1;
    free(real);
    return length > 0 && (size_t)length <= sizeof mount->path && library->reg_fd(fd, 0) <= 0;
}

void rf_usrbio_deregister(int fd)
{
    rf_usrbio_library->dereg_fd(fd);
}
