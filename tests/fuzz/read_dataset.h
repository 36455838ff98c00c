/* What the targets for whole datasets share. */
#ifndef RF_TESTS_FUZZ_READ_DATASET_H
#define RF_TESTS_FUZZ_READ_DATASET_H

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <reelfeed/reelfeed.h>

#include "base/alloc.h"
#include "base/checked.h"

static inline void read_column(rf_dataset *dataset, const rf_column_info *column)
{
    rf_clips *clips;
    const char *keys[] = {column->name, NULL};
    if (rf_product(column->shape, column->ndim) > RF_MIB(1) ||
        rf_clips_create(dataset, &RF_CLIPS_OPTS(.keys_to_load = keys), &clips, NULL) != RF_OK)
        return;
    uint64_t count = rf_clips_count(clips), ids[] = {0, 1 % count, count / 3, count / 2, count - 1};
    rf_batch *batch = NULL;
    rf_error err;
    rf_clips_read(clips, ids, RF_COUNT_OF(ids), &batch, &err);
    rf_batch_release(batch);
    rf_clips_release(clips);
}

/* Opens the path and reads a little of everything. Errors are fine; leaks and crashes are not. */
static inline void read_dataset(const char *path)
{
    rf_dataset *dataset = NULL;
    rf_error err;
    if (rf_dataset_open(path, NULL, &dataset, &err) == RF_OK) {
        for (size_t i = 0; i < 16 && rf_dataset_column(dataset, i); i++)
            read_column(dataset, rf_dataset_column(dataset, i));
        rf_batch *attributes = NULL;
        rf_dataset_attributes(dataset, "/", &attributes, &err);
        rf_batch_release(attributes);
        rf_batch *episode_data = NULL;
        rf_dataset_episode_data(dataset, 0, NULL, &episode_data, &err);
        rf_batch_release(episode_data);
        char *stats = NULL;
        rf_dataset_metadata(dataset, "stats", &stats, &err);
        free(stats);
    } else if (err.status >= 0 || !*err.message) {
        abort();
    }
    rf_dataset_release(dataset);
    if (rf_memory_total().current)
        abort();
}

static inline void read_file(const uint8_t *data, size_t size)
{
    char path[64];
    int fd = memfd_create("input", MFD_CLOEXEC);
    if (fd < 0 || write(fd, data, size) != (ssize_t)size)
        abort();
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    read_dataset(path);
    close(fd);
}

#endif
