/* The frame store's folder: whose it is, how much it holds, and what makes way.
 *
 * A shuffled pass wants each file equally soon, so a full store keeps what it has. Only files that
 * were last of use before this run began are removed, the oldest first, and only once the run has
 * stopped finding its frames in such files. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/opts.h"
#include "base/vec.h"
#include "cache/frame_store.h"
#include "os/files.h"
#include "os/system.h"

#define LEAST_BYTES RF_MIB(1)
#define BLOCK_BYTES RF_KIB(4)
#define NAME_BYTES 256          /* a file's share of its folder */
#define FOLDER_BYTES RF_KIB(16) /* with the ledger */
#define MISSES_TO_EVICT 16
#define LEDGER "ledger"

/* The bytes that are used. It is what writers lock, and is made anew from the files if it is lost.
 */
typedef struct ledger {
    uint64_t used, check;
} ledger;

uint64_t rf_frame_file_cost(uint64_t size)
{
    return rf_round_up(size, BLOCK_BYTES) + NAME_BYTES;
}

bool rf_frame_folder_lock(const rf_frame_store *store, rf_file_lock *lock)
{
    return rf_os_lock(rf_path_of("%s/" LEDGER, store->path).chars, O_CREAT | O_NOFOLLOW, 0600, true,
                      lock) == 0;
}

static bool read_ledger(const rf_file_lock *lock, uint64_t *used)
{
    ledger l = {0};
    bool is_good =
        pread(lock->fd, &l, sizeof l, 0) == sizeof l && l.check == rf_hash_add(0, l.used);
    *used = is_good ? l.used : 0;
    return is_good;
}

static bool write_ledger(const rf_file_lock *lock, uint64_t used)
{
    return pwrite(lock->fd, &(ledger){used, rf_hash_add(0, used)}, sizeof(ledger), 0) ==
           sizeof(ledger);
}

/* Files are told apart by age only so finely, so that a survey takes no memory for each. */
#define AGES 256

typedef struct survey {
    uint64_t opened_ns;
    uint64_t used, files,
        by_age[AGES]; /* 0 is for those that have been of use since it was opened */
    size_t cut;       /* files older than this are removed, and of this age `quota` bytes */
    uint64_t quota;
} survey;

/* Four steps to each doubling. */
static size_t age_of(const survey *s, const struct stat *info)
{
    uint64_t ns = rf_sub(s->opened_ns, rf_ns_of(info->st_mtim));
    unsigned bits = rf_log2(ns);
    return bits < 2 ? ns : (size_t)4 * bits + (ns >> (bits - 2) & 3);
}

static bool is_file_of_records(const char *name)
{
    size_t digits = strspn(name, "0123456789abcdef");
    return digits == 32 && name[digits] == '-' &&
           !name[digits + 1 + strspn(name + digits + 1, "0123456789")];
}

static rf_status visit(void *user, const rf_walk_entry *entry, rf_error *err)
{
    survey *s = user;
    if (!S_ISREG(entry->info.st_mode) || !is_file_of_records(entry->name))
        return RF_OK;
    uint64_t cost = rf_frame_file_cost((uint64_t)entry->info.st_size);
    size_t age = age_of(s, &entry->info);
    if ((age > s->cut || (age == s->cut && s->quota)) && unlink(entry->path) == 0) {
        s->quota = rf_sub(s->quota, age == s->cut ? cost : 0);
        return RF_OK;
    }
    s->used += cost;
    s->files++;
    s->by_age[age] += cost;
    return RF_OK;
}

static rf_status take_survey(const rf_frame_store *store, size_t cut, uint64_t quota, survey *out,
                             rf_error *err)
{
    *out =
        (survey){.opened_ns = store->opened_ns, .used = FOLDER_BYTES, .cut = cut, .quota = quota};
    return rf_walk(store->path, RF_FOLDERS_FIRST, visit, out, err);
}

/* Counts the files, and removes those of at least this age until at most `most` bytes are used. */
static rf_status trim(rf_frame_store *store, size_t least_age, uint64_t most, uint64_t *used,
                      rf_error *err)
{
    survey s;
    RF_TRY(take_survey(store, AGES, 0, &s, err));
    uint64_t excess = rf_sub(s.used, most);
    size_t cut = AGES - 1;
    for (; cut > least_age && excess > s.by_age[cut]; cut--)
        excess -= s.by_age[cut];
    if (s.used > most && least_age < AGES)
        RF_TRY(take_survey(store, cut, excess, &s, err));
    *used = s.used;
    store->may_evict = s.used > FOLDER_BYTES + s.by_age[0];
    return RF_OK;
}

bool rf_frame_store_accepts(const rf_frame_store *store)
{
    return !store->is_full || (store->may_evict && store->misses >= MISSES_TO_EVICT);
}

bool rf_frame_folder_charge(rf_frame_store *store, const rf_file_lock *lock, uint64_t bytes)
{
    uint64_t used;
    bool is_known = read_ledger(lock, &used);
    if (!is_known || rf_add(used, bytes) > store->limit) {
        /* A good part at a time, since each time takes a look at every file. */
        uint64_t most = rf_sub(store->limit, rf_max(bytes, store->limit / 8));
        bool evicts = is_known && store->misses >= MISSES_TO_EVICT;
        if (trim(store, evicts ? 1 : AGES, most, &used, NULL) != RF_OK)
            store->may_evict = false;
    }
    store->is_full = rf_add(used, bytes) > store->limit;
    return write_ledger(lock, used + (store->is_full ? 0 : bytes)) && !store->is_full;
}

/* Each user has a folder that no other can enter. */
static rf_status open_folder(rf_frame_store *store, const char *parent, bool creates, rf_error *err)
{
    char *root;
    RF_TRY(rf_path_resolve(parent, &root, err));
    store->path = rf_format("%s/reelfeed-frames-v1-%u", root, (unsigned)geteuid());
    rf_status status = creates ? rf_make_folder(root, err) : RF_OK;
    rf_free(root);
    RF_TRY(status);
    if (!store->path)
        return rf_no_memory(err);
    if (creates && mkdir(store->path, 0700) != 0 && errno != EEXIST)
        return errno == ENOSPC || errno == EDQUOT ? RF_ABSENT
                                                  : rf_fail_errno(err, errno, store->path);
    struct stat info;
    store->folder = open(store->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (store->folder < 0 || fstat(store->folder, &info) != 0)
        return errno == ENOENT ? RF_ABSENT : rf_fail_errno(err, errno, store->path);
    if (info.st_uid != geteuid())
        return rf_fail(err, RF_ERR_DENIED, "%s: it belongs to another user", store->path);
    if (info.st_mode & 077 && fchmod(store->folder, 0700) != 0)
        return rf_fail_errno(err, errno, store->path);
    return RF_OK;
}

static rf_status set_limit(rf_frame_store *store, uint64_t size, rf_error *err)
{
    rf_file_lock lock;
    if (!rf_frame_folder_lock(store, &lock))
        return errno == ENOSPC || errno == EDQUOT ? RF_ABSENT
                                                  : rf_fail_errno(err, errno, store->path);
    uint64_t used;
    rf_status status = read_ledger(&lock, &used) ? RF_OK : trim(store, AGES, 0, &used, err);
    struct statvfs disk = {0};
    fstatvfs(store->folder, &disk);
    store->limit = size ? size : rf_add(rf_mul(disk.f_bavail, disk.f_frsize), used) / 2;
    /* A default never removes what a larger size has stored. */
    if (status == RF_OK && size && used > size)
        status = trim(store, 0, size, &used, err);
    if (status == RF_OK)
        write_ledger(&lock, used);
    rf_os_unlock(&lock);
    store->may_evict = true;
    return status;
}

static rf_status begin(const char *parent, bool creates, rf_frame_store **out, rf_error *err)
{
    if (!(*out = rf_malloc(sizeof **out)))
        return rf_no_memory(err);
    **out = (rf_frame_store){.folder = -1};
    RF_TRY(open_folder(*out, parent, creates, err));
    /* By the file system's own clock, which is coarse and may be another machine's. */
    struct stat info;
    if ((creates && futimens((*out)->folder, NULL) != 0) || fstat((*out)->folder, &info) != 0)
        return rf_fail_errno(err, errno, (*out)->path);
    (*out)->opened_ns = rf_ns_of(info.st_mtim);
    return RF_OK;
}

rf_status rf_frame_store_open(const char *parent, uint64_t size, rf_frame_store **out,
                              rf_error *err)
{
    if (size && size < LEAST_BYTES)
        return rf_fail(err, RF_ERR_ARGUMENT, "its size must be at least 1MiB");
    rf_status status = begin(parent, true, out, err);
    if (status == RF_OK)
        status = set_limit(*out, size, err);
    if (status != RF_OK) {
        rf_frame_store_close(*out);
        *out = NULL;
    }
    return status == RF_ABSENT ? RF_OK : status;
}

void rf_frame_store_close(rf_frame_store *store)
{
    if (!store)
        return;
    if (store->folder >= 0)
        close(store->folder);
    rf_free(store->path);
    rf_free(store);
}

rf_status rf_frame_folder_measure(const char *folder, rf_frame_folder_usage *out, rf_error *err)
{
    rf_frame_store *store;
    survey s = {.used = FOLDER_BYTES};
    rf_status status = begin(folder, false, &store, err);
    if (status == RF_OK)
        status = take_survey(store, AGES, 0, &s, err);
    rf_frame_store_close(store);
    if (status < 0)
        return status;
    rf_frame_folder_usage usage = {.files = s.files, .bytes = s.used - FOLDER_BYTES};
    rf_report_write(out, &usage, sizeof usage);
    return RF_OK;
}

static rf_status remove_all(rf_frame_store *store, rf_error *err)
{
    rf_file_lock lock;
    survey s;
    if (!rf_frame_folder_lock(store, &lock))
        return rf_fail_errno(err, errno, store->path);
    rf_status status = take_survey(store, 0, UINT64_MAX, &s, err);
    write_ledger(&lock, s.used);
    rf_os_unlock(&lock);
    if (status == RF_OK && s.files)
        return rf_fail(err, RF_ERR_IO, "%s: some of its files cannot be removed", store->path);
    return status;
}

rf_status rf_frame_folder_clear(const char *folder, rf_error *err)
{
    rf_frame_store *store;
    rf_status status = begin(folder, false, &store, err);
    if (status == RF_OK)
        status = remove_all(store, err);
    rf_frame_store_close(store);
    return status == RF_ABSENT ? RF_OK : status;
}
