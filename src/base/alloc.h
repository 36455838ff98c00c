/* Tracked allocation. All of the library's own memory is counted here. */
#ifndef RF_BASE_ALLOC_H
#define RF_BASE_ALLOC_H

#include "base/error.h"

/* All return NULL on failure, a saturated size included, and 16-byte aligned memory otherwise. */
void *rf_malloc(size_t size);
void *rf_calloc(size_t count, size_t size);
void *rf_realloc(void *data, size_t size);
void rf_free(const void *data);
char *rf_strndup(const char *text, size_t length);
char *rf_strdup(const char *text);
char *rf_format(const char *format, ...) RF_PRINTF(1);

/* For memory that comes from elsewhere. rf_track returns false if the allocation must fail. */
bool rf_track(size_t size);
void rf_untrack(size_t size);

uint64_t rf_tracked_bytes(void);
/* The most that was tracked at once since the last call. */
uint64_t rf_tracked_peak(void);

/* Makes the nth allocation from now fail, to test the paths that clean up. */
void rf_alloc_fault_arm(uint64_t nth);
/* Returns whether the fault fired. */
bool rf_alloc_fault_disarm(void);

#endif
