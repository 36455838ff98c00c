/* An archive as a folder. Its members are sources like any file, whose reads go to the archive's.
 */
#ifndef RF_IO_ARCHIVE_H
#define RF_IO_ARCHIVE_H

#include "base/cursor.h"
#include "base/names.h"
#include "io/source.h"

typedef struct rf_archive_member {
    uint64_t offset, size;
    uint64_t deflated_size, crc; /* both 0 unless it is deflated */
    const char *path;
} rf_archive_member;

/* An index has each member's four numbers, and then its path with a NUL. False if memory ran out.
 */
bool rf_archive_index_add(rf_byte_vec *index, rf_archive_member member);
/* False at its end, and at damage, which also fails the cursor. */
bool rf_archive_index_next(rf_cursor *index, rf_archive_member *out);

typedef struct rf_indexed_file {
    rf_source *source;
    rf_byte_vec index;
} rf_indexed_file;

/* The folder that archives stand for, with the path of `top`. That is the one archive itself, or a
 * folder above them all, in which each is as if unpacked where it lies. */
rf_status rf_archive_open(const rf_source *top, const rf_indexed_file *files, size_t count,
                          rf_source **out, rf_error *err);

/* For rf_source_create and rf_source_release. A source whose path is outside stays as it is. */
void rf_archive_adopt(const rf_source *near, rf_source *source);
void rf_archive_release(struct rf_archive *archive);

/* For a source in an archive: adds the names in it, each once or more. RF_ABSENT if it is no
 * folder. `names` may be NULL. */
rf_status rf_archive_list(const rf_source *folder, rf_names *names, rf_error *err);
/* Of a member, or of all those under a folder. */
uint64_t rf_archive_bytes(const rf_source *source);

#endif
