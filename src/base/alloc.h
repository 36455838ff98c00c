/* Tracked allocation. */
#ifndef RF_BASE_ALLOC_H
#define RF_BASE_ALLOC_H

#include "base/error.h"
#include "base/tracker.h"

/* All return NULL on failure, a saturated size included, and 16-byte aligned memory otherwise. */
void *rf_malloc(size_t size);
void *rf_malloc_for(rf_purpose purpose, size_t size);
void *rf_calloc(size_t count, size_t size);
void *rf_realloc(void *data, size_t size);
void rf_free(const void *data);
char *rf_strndup(const char *text, size_t length);
char *rf_strdup(const char *text);
char *rf_format(const char *format, ...) RF_PRINTF(1);

/* Keeps freed blocks, up to so many bytes, so that a loader's plans stop asking the system for
 * memory. Its blocks may outlive it. */
typedef struct rf_recycler rf_recycler;

rf_recycler *rf_recycler_create(uint64_t most_idle);
void rf_recycler_close(rf_recycler *recycler);

/* What this thread allocates with no purpose is for plans and comes from there, until NULL is set.
 * Returns the one before. */
rf_recycler *rf_recycler_use(rf_recycler *recycler);

#endif
