#include "cache/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/alloc.h"
#include "os/files.h"
#include "os/path.h"
#include "os/system.h"

#define LEAST_BYTES RF_MIB(1)
#define MOST_DEFAULT_BYTES RF_GIB(64)
#define SLACK_BYTES RF_KIB(64) /* for the table's header and the file system's rounding */

typedef struct files {
    char *lock, *table, *pages;
} files;

static uint32_t slots_in(uint64_t bytes)
{
    uint64_t slot_bytes = RF_DISK_PAGE + rf_disk_table_bytes(1) - rf_disk_table_bytes(0);
    return (uint32_t)rf_min((rf_max(bytes, LEAST_BYTES) - SLACK_BYTES) / slot_bytes,
                            RF_NO_SLOT - 1);
}

static uint64_t default_size(int fd)
{
    struct statvfs disk;
    return fstatvfs(fd, &disk) == 0
               ? rf_min(rf_mul(disk.f_bavail, disk.f_frsize) / 2, MOST_DEFAULT_BYTES)
               : 0;
}

/* Only for their owner, since the data may be private. */
static int open_private(const char *path)
{
    return open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
}

static rf_status open_files(rf_disk_cache *cache, const files *names, uint64_t size, rf_error *err)
{
    int fd = open_private(names->table);
    uint32_t found = fd < 0 ? 0 : rf_disk_table_look(fd);
    uint32_t slots = size || !found ? slots_in(size ? size : default_size(fd)) : found;
    if (fd >= 0 && slots != found) {
        /* New files, since other processes may have these mapped. */
        close(fd);
        unlink(names->table);
        unlink(names->pages);
        fd = open_private(names->table);
    }
    if (fd < 0)
        return rf_fail_errno(err, errno, names->table);
    RF_TRY(rf_disk_table_open(&cache->table, fd, slots, names->table, err));
    if ((fd = open_private(names->pages)) < 0)
        return rf_fail_errno(err, errno, names->pages);
    close(fd);
    return rf_page_file_open(names->pages,
                             &RF_PAGE_FILE_OPTS(.size = slots * RF_DISK_PAGE,
                                                .bytes_per_page = RF_DISK_BATCH * RF_DISK_PAGE,
                                                .entries = RF_DISK_BATCH),
                             &cache->pages, err);
}

static rf_status open_in_turn(rf_disk_cache *cache, const files *names, uint64_t size,
                              rf_error *err)
{
    rf_file_lock lock;
    RF_TRY(rf_make_folder(rf_path_parent(names->lock).chars, err));
    if (rf_os_lock(names->lock, O_CREAT | O_NOFOLLOW, 0600, true, &lock) != 0)
        return rf_fail_errno(err, errno, names->lock);
    rf_status status = open_files(cache, names, size, err);
    rf_os_unlock(&lock);
    return status;
}

rf_status rf_disk_cache_open(const char *folder, uint64_t size, const char *dataset,
                             uint64_t origin, rf_disk_cache **out, rf_error *err)
{
    if (size && size < LEAST_BYTES)
        return rf_fail(err, RF_ERR_ARGUMENT, "cache_size must be at least 1MiB");
    char *root;
    RF_TRY(rf_path_resolve(folder, &root, err));
    files names = {rf_format("%s/reelfeed-v1.lock", root), rf_format("%s/reelfeed-v1.table", root),
                   rf_format("%s/reelfeed-v1.pages", root)};
    rf_disk_cache *cache = rf_malloc(sizeof *cache);
    if (cache)
        *cache =
            (rf_disk_cache){.table = {.fd = -1}, .dataset = rf_strdup(dataset), .origin = origin};
    rf_status status = cache && cache->dataset && names.lock && names.table && names.pages
                           ? open_in_turn(cache, &names, size, err)
                           : rf_no_memory(err);
    if (status == RF_OK)
        *out = cache;
    else
        rf_disk_cache_close(cache);
    rf_free(names.lock);
    rf_free(names.table);
    rf_free(names.pages);
    rf_free(root);
    return status;
}

void rf_disk_cache_close(rf_disk_cache *cache)
{
    if (!cache)
        return;
    rf_page_file_release(cache->pages);
    rf_disk_table_close(&cache->table);
    rf_free(cache->dataset);
    rf_free(cache);
}
