#ifndef RF_IO_IDENTITY_H
#define RF_IO_IDENTITY_H

#include "base/digest.h"
#include "io/index_reader.h"

/* Adds what the file holds to a digest. Another run gets the same unless the file has changed, and
 * a copy elsewhere counts as another file. RF_ABSENT if a change could go unnoticed: its server
 * gives neither a tag nor a time, or a writer has it open. Restartable. */
rf_status rf_source_identify(rf_index_reader *index, const rf_source *source, rf_digest *digest,
                             rf_error *err);

/* The same, but that a local file is not opened, and so counts by what its inode says alone. */
rf_status rf_source_stamp(rf_index_reader *index, const rf_source *source, rf_digest *digest,
                          rf_error *err);

#endif
