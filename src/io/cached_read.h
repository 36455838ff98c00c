/* Remote reads that go by the disk cache. */
#ifndef RF_IO_CACHED_READ_H
#define RF_IO_CACHED_READ_H

#include "io/backend.h"

/* NULL unless the read is of bytes of a remote file that has one. */
struct rf_disk_cache *rf_disk_cache_for(const rf_read *read);

bool rf_cached_read_try(rf_io *io, const rf_read *read);
void rf_cached_read_submit(rf_io *io, rf_request *request);

/* For the disk's threads of an rf_io, which is its `user`. */
rf_io_batch_fn rf_cached_reads_serve;

#endif
