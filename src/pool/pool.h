#ifndef RF_POOL_POOL_H
#define RF_POOL_POOL_H

#include <reelfeed/pool.h>

/* Lends a free region that fits exactly, or returns NULL. It never takes from the storage. */
rf_buffer *rf_pool_reuse(rf_pool *pool, size_t bytes);

#endif
