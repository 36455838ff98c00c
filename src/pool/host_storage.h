#ifndef RF_POOL_HOST_STORAGE_H
#define RF_POOL_HOST_STORAGE_H

#include <reelfeed/pool.h>

/* Ordinary memory. Large chunks go straight back to the system when freed. */
extern const rf_storage rf_host_storage;

/* Whole pages of it, tracked. */
void *rf_host_map(size_t bytes);
void rf_host_unmap(void *data, size_t bytes);

#endif
