/* Counts all of the library's own memory, for reelfeed/memory.h. */
#ifndef RF_BASE_TRACKER_H
#define RF_BASE_TRACKER_H

#include <reelfeed/memory.h>

/* Call before each allocation, which must fail if this is false. */
bool rf_may_allocate(size_t size);
void rf_track(rf_purpose purpose, size_t size);
void rf_untrack(rf_purpose purpose, size_t size);

/* Makes the nth allocation from now fail, to test the paths that clean up. */
void rf_alloc_fault_arm(uint64_t nth);
/* Returns whether the fault fired. */
bool rf_alloc_fault_disarm(void);

#endif
