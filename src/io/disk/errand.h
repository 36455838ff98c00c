/* Remote reads that go by the disk cache. */
#ifndef RF_IO_DISK_ERRAND_H
#define RF_IO_DISK_ERRAND_H

#include "io/backend.h"

/* NULL unless the read is of bytes of a remote file that has one. */
struct rf_disk_cache *rf_disk_cache_for(const rf_read *read);

bool rf_errand_try(rf_io *io, const rf_read *read);
void rf_errand_submit(rf_io *io, rf_request *request);

/* For the crew of an rf_io, which is its `user`. */
rf_crew_fn rf_errands_serve;

#endif
