/* Scans of tar and zip files, which give the index that io/archive.h describes. They wait for
 * reads, of a file that has been probed. */
#ifndef RF_FORMAT_ARCHIVE_ARCHIVE_H
#define RF_FORMAT_ARCHIVE_ARCHIVE_H

#include "io/archive.h"
#include "io/index_reader.h"

/* Raise it when a scan would give another result, or the index's bytes change. */
#define RF_ARCHIVE_INDEX_VERSION 1

rf_status rf_tar_scan(rf_index_reader *reader, const rf_source *source, rf_byte_vec *out,
                      rf_error *err);
rf_status rf_zip_scan(rf_index_reader *reader, const rf_source *source, rf_byte_vec *out,
                      rf_error *err);

#endif
