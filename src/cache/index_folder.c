#include "cache/index_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/limits.h"
#include "base/wait.h"
#include "config/options.h"
#include "os/files.h"
#include "os/system.h"

#define FOLDER "indexes-v1"
#define MOST_BYTES ((uint64_t)4 << 30)
#define MOST_INDEX_BYTES (MOST_BYTES / 4)
/* Trimming lists the folder, so it is done after one small index in so many. */
#define TRIMS_EVERY 64
#define LOCKS 256
#define POLL_MS 10

rf_path rf_index_folder_find(void)
{
    const char *own = rf_getenv("REELFEED_INDEX_CACHE"), *caches = rf_getenv("XDG_CACHE_HOME"),
               *home = rf_getenv("HOME");
    bool is_on = true;
    rf_path folder = {""};
    if (own && !rf_parse_flag(own, &is_on))
        folder = rf_path_of("%s/" FOLDER, own);
    else if (is_on && (caches || home))
        folder =
            rf_path_of("%s%s/reelfeed/" FOLDER, caches ? caches : home, caches ? "" : "/.cache");
    if (!*folder.chars)
        return folder;
    /* An index may hold frames, and is trusted to be the file's. */
    struct stat info;
    rf_error ignored;
    if (mkdir(folder.chars, 0700) != 0 && errno == ENOENT &&
        rf_make_folder(rf_path_parent(folder.chars).chars, &ignored) == RF_OK)
        mkdir(folder.chars, 0700);
    return stat(folder.chars, &info) == 0 && info.st_uid == geteuid() ? folder : (rf_path){""};
}

static rf_digest checksum_of(rf_digest key, const rf_byte_vec *bytes)
{
    rf_digest_bytes(&key, bytes->items, bytes->count);
    return key;
}

static bool load(const char *path, rf_digest key, rf_byte_vec *out)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "rb");
    struct stat info;
    rf_digest checksum;
    if (!file) {
        if (fd >= 0)
            close(fd);
        return false;
    }
    bool is_whole = fstat(fd, &info) == 0 &&
                    (uint64_t)info.st_size - sizeof checksum - 1 < MOST_INDEX_BYTES &&
                    fread(&checksum, sizeof checksum, 1, file) == 1 &&
                    RF_VEC_APPEND(*out, NULL, (size_t)info.st_size - sizeof checksum) &&
                    fread(out->items, out->count, 1, file) == 1 &&
                    rf_digest_equal(checksum, checksum_of(key, out));
    futimens(fd, NULL); /* those that were used last stay longest */
    (void)fclose(file);
    out->count = is_whole ? out->count : 0;
    return is_whole;
}

typedef struct kept {
    const char *name;
    uint64_t bytes;
    time_t used;
} kept;

static int by_use(const void *a, const void *b)
{
    time_t x = ((const kept *)a)->used, y = ((const kept *)b)->used;
    return (x < y) - (x > y);
}

static void trim(const char *folder)
{
    rf_names names = {0};
    rf_error ignored;
    kept *all = rf_list_folder(folder, &names, &ignored) == RF_OK
                    ? rf_calloc(names.count, sizeof *all)
                    : NULL;
    size_t count = 0;
    for (size_t i = 0; all && i < names.count; i++) {
        struct stat info;
        if (lstat(rf_path_of("%s/%s", folder, names.items[i]).chars, &info) == 0 && info.st_size)
            all[count++] = (kept){names.items[i], (uint64_t)info.st_size, info.st_mtime};
    }
    if (count)
        qsort(all, count, sizeof *all, by_use);
    for (uint64_t i = 0, bytes = 0; i < count; i++)
        if ((bytes += all[i].bytes) > MOST_BYTES)
            unlink(rf_path_of("%s/%s", folder, all[i].name).chars);
    rf_free(all);
    rf_names_free(&names);
}

static void store(const char *folder, const char *path, rf_digest key, const rf_byte_vec *bytes)
{
    rf_path temporary = rf_path_of("%s.XXXXXX", path);
    int fd = bytes->count && bytes->count <= MOST_INDEX_BYTES
                 ? rf_os_make_temporary(temporary.chars)
                 : -1;
    if (fd < 0)
        return;
    FILE *file = fdopen(fd, "wb");
    rf_digest checksum = checksum_of(key, bytes);
    bool is_whole = file && fwrite(&checksum, sizeof checksum, 1, file) == 1 &&
                    fwrite(bytes->items, bytes->count, 1, file) == 1;
    is_whole &= (file ? fclose(file) : close(fd)) == 0;
    if (!is_whole || rename(temporary.chars, path) != 0)
        unlink(temporary.chars);
    if (key.high % TRIMS_EVERY == 0 || bytes->count > RF_MIB(1))
        trim(folder);
}

/* The lock's descriptor is below 0 if there is none to be had. */
static rf_status lock(const char *folder, rf_digest key, const atomic_bool *cancelled,
                      rf_file_lock *out, rf_error *err)
{
    rf_path path = rf_path_of("%s/lock-%02x", folder, (unsigned)(key.low % LOCKS));
    while (rf_os_lock(path.chars, O_CREAT, 0600, false, out) != 0) {
        out->fd = -1;
        if (errno != EWOULDBLOCK)
            break;
        if (cancelled && *cancelled)
            return rf_fail(err, RF_ERR_CANCELLED, "cancelled");
        RF_TRY(rf_check_in(NULL, err));
        poll(NULL, 0, POLL_MS);
    }
    return RF_OK;
}

rf_status rf_index_folder_get(rf_digest key, rf_make_index_fn *make, void *user,
                              const atomic_bool *cancelled, rf_byte_vec *out, rf_error *err)
{
    rf_path folder = rf_index_folder_find();
    if (!*folder.chars)
        return make(user, out, err);
    rf_path path = rf_path_of("%s/%016" PRIx64 "%016" PRIx64, folder.chars, key.high, key.low);
    if (load(path.chars, key, out))
        return RF_OK;
    /* An index may be made of others, and keys share locks: waiting for a second could be for ever.
     */
    static _Thread_local int depth;
    rf_file_lock own = {.fd = -1};
    if (!depth)
        RF_TRY(lock(folder.chars, key, cancelled, &own, err));
    depth++;
    rf_status status = RF_OK;
    if (!load(path.chars, key, out) && (status = make(user, out, err)) == RF_OK)
        store(folder.chars, path.chars, key, out);
    depth--;
    if (own.fd >= 0)
        rf_os_unlock(&own);
    return status;
}
