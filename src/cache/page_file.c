/* There is no lock, so a fork cannot catch one held. A batch borrows a channel, or makes one. */
#include "cache/page_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/opts.h"
#include "os/files.h"
#include "os/path.h"
#include "os/system.h"
#include "os/threefs/usrbio.h"

#define SPARE_CHANNELS 16
#define MOST_DEPTH 1024
#define MOST_STAGING_BYTES RF_MIB(64)
#define DIRECT_ALIGNMENT 4096

typedef enum backend {
    PLAIN,
    URING,
    USRBIO
} backend;

struct rf_page_file {
    rf_refs refs;
    rf_refs users; /* calls under way, and one more until it is closed */
    atomic_bool is_closed, always_waits;
    rf_page_file_opts opts;
    char *path;
    int fd, direct_fd;
    backend backend;
    rf_mount mount;
    rf_channel *_Atomic spare[2][SPARE_CHANNELS]; /* for reads, and for writes */
};

static rf_status enter(rf_page_file *file, rf_error *err)
{
    for (uint64_t users = file->users; users && !file->is_closed;)
        if (atomic_compare_exchange_weak(&file->users, &users, users + 1))
            return RF_OK;
    return rf_fail(err, RF_ERR_STATE, "%s: the page file is closed", file->path);
}

static void leave(rf_page_file *file)
{
    if (!rf_unref(&file->users))
        return;
    for (size_t i = 0; i < SPARE_CHANNELS; i++) {
        rf_channel_destroy(file->spare[false][i]);
        rf_channel_destroy(file->spare[true][i]);
    }
    if (file->backend == USRBIO)
        rf_usrbio_close(file->fd);
    else if (file->fd >= 0)
        close(file->fd);
    if (file->direct_fd >= 0)
        close(file->direct_fd);
}

/* NULL if plain calls must do. */
static rf_channel *borrow(rf_page_file *file, bool is_write)
{
    for (size_t i = 0; i < SPARE_CHANNELS; i++) {
        rf_channel *channel = atomic_exchange(&file->spare[is_write][i], NULL);
        if (channel && channel->fork_generation == rf_fork_generation())
            return channel;
    }
    uint64_t batch_bytes = rf_mul(file->opts.entries, file->opts.bytes_per_page);
    if (file->backend == USRBIO)
        return rf_usrbio_channel_create(&file->mount, rf_min(batch_bytes, MOST_STAGING_BYTES),
                                        is_write, (uint64_t)(file->opts.timeout * 1e9));
    uint32_t depth = (uint32_t)rf_min(file->opts.entries, MOST_DEPTH);
    return file->backend == URING ? rf_ring_channel_create(depth, is_write) : NULL;
}

static void give_back(rf_page_file *file, rf_channel *channel, bool is_write)
{
    for (size_t i = 0; channel && !channel->is_spent && i < SPARE_CHANNELS; i++)
        if (atomic_compare_exchange_strong(&file->spare[is_write][i], &(rf_channel *){0}, channel))
            return;
    rf_channel_destroy(channel);
}

/* Makes the file if need be. The lock keeps another process from extending it further between the
 * look and the cut. */
static rf_status extend(const rf_page_file *file, rf_error *err)
{
    rf_file_lock lock;
    struct stat info;
    if (rf_os_lock(file->path, O_CREAT, 0666, true, &lock) != 0)
        return rf_fail_errno(err, errno, file->path);
    bool ok = fstat(lock.fd, &info) == 0 && ((uint64_t)info.st_size >= file->opts.size ||
                                             ftruncate(lock.fd, (off_t)file->opts.size) == 0);
    rf_status status = ok ? RF_OK : rf_fail_errno(err, errno, file->path);
    rf_os_unlock(&lock);
    return status;
}

static rf_status set_up(rf_page_file *file, const char *path, rf_error *err)
{
    rf_io_choice choice;
    RF_TRY(rf_io_choose(&choice, err));
    RF_TRY(rf_path_resolve(path, &file->path, err));
    RF_TRY(rf_make_folder(rf_path_parent(file->path).chars, err));
    RF_TRY(extend(file, err));
    file->fd = open(file->path, O_RDWR | O_CLOEXEC);
    if (file->fd < 0)
        return rf_fail_errno(err, errno, file->path);
    rf_os_advise_random(file->fd);
    if (choice == RF_IO_AUTO && rf_usrbio_register(file->fd, file->path, &file->mount)) {
        file->backend = USRBIO;
        file->always_waits = true;
        return RF_OK;
    }
    if (file->opts.flags & RF_PAGE_FILE_DIRECT) /* where that fails, the cache serves */
        file->direct_fd = rf_os_open_direct(file->path);
    file->backend = choice == RF_IO_AUTO ? URING : PLAIN;
    file->spare[false][0] = borrow(file, false);
    file->backend = file->spare[false][0] ? URING : PLAIN;
    return RF_OK;
}

rf_status rf_page_file_open(const char *path, const rf_page_file_opts *user_opts,
                            rf_page_file **out, rf_error *err)
{
    rf_page_file_opts opts;
    RF_TRY(rf_opts_read(&opts, sizeof opts, user_opts, err));
    if (!opts.size || opts.size > INT64_MAX || !opts.bytes_per_page || !opts.entries)
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "a page file needs a size below 2^63, bytes_per_page and entries");
    if (!(opts.timeout >= 0 && opts.timeout < 1e9))
        return rf_fail(err, RF_ERR_ARGUMENT, "the timeout must be seconds");
    if (opts.flags & ~(uint64_t)RF_PAGE_FILE_DIRECT)
        return rf_fail(err, RF_ERR_ARGUMENT, "a flag is unknown to reelfeed " RF_VERSION);
    rf_page_file *file = rf_malloc(sizeof *file);
    if (!file)
        return rf_no_memory(err);
    *file = (rf_page_file){.refs = 1, .users = 1, .opts = opts, .fd = -1, .direct_fd = -1};
    rf_status status = set_up(file, path, err);
    if (status == RF_OK)
        *out = file;
    else
        rf_page_file_release(file);
    return status;
}

rf_page_file *rf_page_file_retain(rf_page_file *file)
{
    rf_ref(&file->refs);
    return file;
}

void rf_page_file_close(rf_page_file *file)
{
    if (!atomic_exchange(&file->is_closed, true))
        leave(file);
}

void rf_page_file_release(rf_page_file *file)
{
    if (!file || !rf_unref(&file->refs))
        return;
    rf_page_file_close(file);
    rf_free(file->path);
    rf_free(file);
}

uint64_t rf_page_file_size(const rf_page_file *file)
{
    return file->opts.size;
}

const char *rf_page_file_backend(const rf_page_file *file)
{
    return (const char *[]){"plain", "io_uring", "3fs"}[file->backend];
}

rf_status rf_page_file_check(const rf_page_file *file, const rf_page *pages, size_t count,
                             rf_error *err)
{
    if (count > file->opts.entries)
        return rf_fail(err, RF_ERR_ARGUMENT, "a batch of %zu has more than the %u entries allowed",
                       count, file->opts.entries);
    for (size_t i = 0; i < count; i++) {
        if (pages[i].size > file->opts.bytes_per_page)
            return rf_fail(err, RF_ERR_ARGUMENT,
                           "entry %zu has %" PRIu64 " bytes, and a page has %" PRIu64, i,
                           pages[i].size, file->opts.bytes_per_page);
        if (!rf_within(pages[i].offset, pages[i].size, file->opts.size))
            return rf_fail(err, RF_ERR_ARGUMENT,
                           "entry %zu, of %" PRIu64 " bytes at %" PRId64
                           ", is outside the file's %" PRIu64,
                           i, pages[i].size, (int64_t)pages[i].offset, file->opts.size);
    }
    return RF_OK;
}

static rf_transfer transfer_of(const rf_page_file *file, rf_page *page)
{
    bool is_aligned = (page->offset | page->size | (uintptr_t)page->data) % DIRECT_ALIGNMENT == 0;
    page->done = 0;
    page->error = 0;
    return (rf_transfer){.fd = is_aligned && file->direct_fd >= 0 ? file->direct_fd : file->fd,
                         .page = page};
}

static rf_status move(rf_page_file *file, rf_page *pages, size_t count, bool is_write,
                      rf_error *err)
{
    RF_TRY(rf_page_file_check(file, pages, count, err));
    RF_TRY(enter(file, err));
    rf_channel *channel = borrow(file, is_write);
    rf_transfer transfers[MOST_DEPTH];
    for (size_t first = 0; first < count; first += MOST_DEPTH) {
        size_t part = rf_min(count - first, MOST_DEPTH);
        for (size_t i = 0; i < part; i++)
            transfers[i] = transfer_of(file, &pages[first + i]);
        rf_channel_run(channel, transfers, part, is_write);
    }
    give_back(file, channel, is_write);
    leave(file);
    for (size_t i = 0; file->backend == USRBIO && i < count; i++)
        if (pages[i].error == ETIMEDOUT)
            return rf_usrbio_fail_silent(file->path, err);
    return RF_OK;
}

rf_status rf_page_file_read(rf_page_file *file, rf_page *pages, size_t count, rf_error *err)
{
    return move(file, pages, count, false, err);
}

rf_status rf_page_file_write(rf_page_file *file, rf_page *pages, size_t count, rf_error *err)
{
    return move(file, pages, count, true, err);
}

bool rf_page_file_read_at_hand(rf_page_file *file, const rf_page *page)
{
    return rf_read_if_cached(file->fd, &file->always_waits, page->data, page->size, page->offset);
}

rf_status rf_page_file_flush(rf_page_file *file, rf_error *err)
{
    RF_TRY(enter(file, err));
    rf_status status = rf_os_sync(file->fd) == 0 ? RF_OK : rf_fail_errno(err, errno, file->path);
    leave(file);
    return status;
}
