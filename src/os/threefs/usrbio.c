#include "os/threefs/usrbio.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/checked.h"
#include "config/options.h"
#include "os/system.h"
#include "os/threefs/usrbio_abi.h"

#define MOST_ABANDONED 1024
#define USUAL_TIMEOUT_SECONDS 20

const rf_usrbio *_Atomic rf_usrbio_library;
_Atomic uint64_t rf_usrbio_timeout_ns;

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
    static rf_usrbio loaded;
    static atomic_bool is_loading;
    void *handle = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    rf_usrbio found;
    for (size_t i = 0; i < RF_COUNT_OF(symbols); i++) {
        void *function = handle ? dlsym(handle, symbols[i].name) : NULL;
        if (!function)
            return rf_fail(err, RF_ERR_ARGUMENT, "REELFEED_3FS_LIBRARY: %s", dlerror());
        memcpy((char *)&found + symbols[i].offset, &function, sizeof function);
    }
    if (!atomic_exchange(&is_loading, true)) {
        loaded = found;
        rf_usrbio_library = &loaded;
    }
    return RF_OK;
}

rf_status rf_usrbio_set_up(rf_error *err)
{
    rf_option_spec timeout = {
        .name = "REELFEED_3FS_TIMEOUT", .read = rf_option_number, .least = 1e-9, .most = 1e9};
    double seconds = USUAL_TIMEOUT_SECONDS;
    RF_TRY(rf_option_read_text(&timeout, rf_getenv(timeout.name), &seconds, err));
    rf_usrbio_timeout_ns = (uint64_t)(seconds * 1e9);
    const char *name = rf_getenv("REELFEED_3FS_LIBRARY");
    return name && !rf_usrbio_library ? load(name, err) : RF_OK;
}

/* The library reads the whole table of mounts each time, so the last answer is loaded. */
static bool find_mount(const rf_usrbio *library, const char *real, dev_t device, rf_mount *mount)
{
    static _Thread_local struct {
        dev_t device;
        rf_mount mount;
    } last;
    size_t known = strlen(last.mount.path);
    if (known && last.device == device && strncmp(real, last.mount.path, known) == 0 &&
        real[known] == '/') {
        *mount = last.mount;
        return true;
    }
    int length = library->extract_mount_point(mount->path, sizeof mount->path, real);
    if (length <= 0 || (size_t)length > sizeof mount->path)
        return false;
    last.device = device;
    last.mount = *mount;
    return true;
}

bool rf_usrbio_register(int fd, const char *path, rf_mount *mount)
{
    /* Loading the library costs a table as large as the hard descriptor limit, so ask the kernel.
     */
    if (!rf_usrbio_library && rf_os_is_on_3fs(fd))
        (void)load("libhf3fs_api_shared.so", NULL);
    const rf_usrbio *library = rf_usrbio_library;
    if (!library || !library->is_hf3fs(fd))
        return false;
    char *real = realpath(path, NULL); /* the library throws at a path that is missing */
    struct stat own, copy;
    bool has_mount = real && fstat(fd, &own) == 0 && find_mount(library, real, own.st_dev, mount);
    free(real);
    int result = has_mount ? library->reg_fd(fd, 0) : 1;
    /* That is minus a copy of the descriptor, which programs that are started would inherit. */
    if (result < 0 && fstat(-result, &copy) == 0 && copy.st_dev == own.st_dev &&
        copy.st_ino == own.st_ino)
        fcntl(-result, F_SETFD, FD_CLOEXEC);
    return result <= 0;
}

rf_status rf_usrbio_fail_silent(const char *path, rf_error *err)
{
    return rf_fail(err, RF_ERR_IO, "%s: the 3FS daemon does not answer", path);
}

static _Atomic int abandoned[MOST_ABANDONED]; /* each is a descriptor plus one */

void rf_usrbio_abandon(int fd)
{
    for (size_t i = 0; i < MOST_ABANDONED; i++) {
        int found = 0;
        if (atomic_compare_exchange_strong(&abandoned[i], &found, fd + 1) || found == fd + 1)
            return;
    }
}

void rf_usrbio_close(int fd)
{
    for (size_t i = 0; i < MOST_ABANDONED && abandoned[i]; i++)
        if (abandoned[i] == fd + 1)
            return;
    rf_usrbio_library->dereg_fd(fd);
    close(fd);
}
