/* The disk cache: pages of remote files in a page file, shared by the processes of a machine. */
#ifndef RF_CACHE_DISK_H
#define RF_CACHE_DISK_H

#include <reelfeed/page_file.h>

#include "base/checked.h"
#include "cache/disk_table.h"

#define RF_DISK_PAGE RF_KIB(16)
#define RF_DISK_BATCH 256 /* pages */

typedef struct rf_disk_cache {
    rf_disk_table table;
    rf_page_file *pages;
    char *dataset;          /* its URL */
    uint64_t origin;        /* its store's */
    _Atomic uint32_t owner; /* 0 until the dataset's version is known */
} rf_disk_cache;

/* With a size of 0, it keeps its own or gets a default. */
rf_status rf_disk_cache_open(const char *folder, uint64_t size, const char *dataset,
                             uint64_t origin, rf_disk_cache **out, rf_error *err);
void rf_disk_cache_close(rf_disk_cache *cache);

#endif
