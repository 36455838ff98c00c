/* What notices that a local file has changed in place, and tells an append from a rewrite.
 *
 * Reads are followed by a look at the file's size and time. If they have changed, a few
 * ranges that were read before must still hold the same bytes. A format whose files may grow
 * also lists where its arrays lie, and reads its metadata again to show that they still do. */
#ifndef RF_IO_WATCH_H
#define RF_IO_WATCH_H

#include "base/sync.h"
#include "base/vec.h"

struct rf_source;
struct rf_index_reader;

typedef enum rf_witness_kind {
    RF_OF_INDEX,
    RF_OF_ROWS,
} rf_witness_kind;

#define RF_WITNESSES 3 /* of each kind */

typedef struct rf_witness {
    uint64_t offset;
    uint32_t digest;
    _Atomic uint32_t size; /* set last */
} rf_witness;

typedef struct rf_array_place {
    uint64_t digest; /* of its name, its type, the shape of its rows and where they lie */
    uint64_t rows;
} rf_array_place;

/* Lists the places of all the file's arrays in `fresh`. */
typedef rf_status rf_reopen_fn(struct rf_index_reader *index, struct rf_source *fresh,
                               rf_error *err);

typedef struct rf_watch {
    _Atomic uint64_t stamp; /* of the size and the time at which it was last found good */
    atomic_bool is_rewritten;
    atomic_bool is_off;
    atomic_bool never_moves_rows; /* its writer promises that, so jobs need not run again */
    _Atomic uint8_t taken[2];
    rf_witness witnesses[2][RF_WITNESSES];
    /* Set while the file is opened. */
    rf_reopen_fn *reopen;
    RF_VEC(rf_array_place) places;
} rf_watch;

uint64_t rf_watch_stamp(uint64_t size, uint64_t modified_ns);

/* Bytes that have been read. It keeps a digest of the first few. */
void rf_source_note_bytes(const struct rf_source *source, rf_witness_kind kind, uint64_t offset,
                          const uint8_t *data, uint64_t size);
rf_status rf_source_add_place(struct rf_source *source, rf_reopen_fn *reopen, uint64_t digest,
                              uint64_t rows, rf_error *err);

/* After a read. If the file has changed, this waits while it is looked at again. */
rf_status rf_source_check(const struct rf_source *source, int fd, rf_error *err);

/* Counts the changes, of any file, that were found harmless but may have left an index stale. */
uint64_t rf_file_changes(void);

#endif
