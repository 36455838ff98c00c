/* Folders, here or remote. These wait for the server, and give RF_ERR_UNSUPPORTED if it has no
 * listings. */
#ifndef RF_IO_FOLDER_H
#define RF_IO_FOLDER_H

#include "io/io.h"
#include "io/mirror.h"
#include "os/files.h"
#include "os/path.h"

/* RF_OK for a folder, RF_ABSENT for a file or for nothing. */
rf_status rf_folder_check(rf_io *io, const rf_source *source, rf_error *err);

/* The names in a folder, in natural order, less those that begin with a dot. */
rf_status rf_folder_list(rf_io *io, const rf_source *folder, rf_names *names, rf_error *err);

/* In a store that can list them, the paths of all files under a folder; on a disk, the names in it.
 * They are in any order. Free them also if this fails. */
rf_status rf_folder_list_files(rf_io *io, const rf_source *folder, rf_names *names, rf_error *err);

/* Adds the size of a file that has been looked at, or of all the files under a folder. */
rf_status rf_source_measure(rf_io *io, const rf_source *source, uint64_t *bytes, rf_error *err);

#endif
