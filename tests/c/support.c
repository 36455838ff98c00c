#include "support.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

/* Beside the build, since /tmp may be in memory and then nothing is ever cold. */
static char folder[] = "scratch-XXXXXX";

int enter_temporary_folder(void **state)
{
    return mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place)
{
    return remove(path);
}

int leave_temporary_folder(void **state)
{
    return chdir("..") || nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

void write_file(const char *path, const void *data, size_t size)
{
    FILE *file = fopen(path, "we");
    require(file);
    assert_int_equal(fwrite(data, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

void drop_from_page_cache(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    require(fd >= 0);
    fdatasync(fd);
    posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    close(fd);
}

size_t count_descriptors(void)
{
    DIR *dir = opendir("/proc/self/fd");
    require(dir);
    size_t count = 0;
    while (readdir(dir))
        count++;
    closedir(dir);
    return count;
}

void sweep_allocations(rf_status (*run)(rf_error *err))
{
    uint64_t nth = 0;
    for (bool fired = true; fired;) {
        rf_error err;
        rf_alloc_fault_arm(++nth);
        rf_status status = run(&err);
        fired = rf_alloc_fault_disarm();
        if (status != RF_OK && !(fired && status == RF_ERR_NOMEM))
            fail_msg("allocation %d: %s", (int)nth, err.message);
        assert_int_equal(rf_memory_total().current, 0);
    }
    assert_true(nth > 100);
}
