/* Formats 2.1 and 2.2. A block is a decoded run of levels and values: a chunk of a mini-block page,
 * a row of a full-zip page, a whole constant page or a dictionary. */
#ifndef RF_FORMAT_LANCE_BLOCK_H
#define RF_FORMAT_LANCE_BLOCK_H

#include "base/number.h"
#include "format/lance/reader.h"

static inline bool rf_bit(const uint8_t *bits, uint64_t i)
{
    return bits[i / 8] >> i % 8 & 1;
}

typedef struct rf_lance_values {
    uint64_t count;
    uint64_t width; /* bytes of each, a bool being one; 0 if they vary */
    const uint8_t *data;
    const uint64_t *offsets; /* if they vary: count + 1, ascending from 0 */
    const uint8_t *nulls;    /* if set, 1 for each fixed-size list of integers that holds a null */
} rf_lance_values;

typedef struct rf_lance_start {
    uint32_t level, value;
} rf_lance_start;

typedef struct rf_lance_block {
    uint64_t levels;
    const uint8_t *repetitions, *definitions; /* 16 bits each; NULL: all 0 */
    rf_lance_values values;
    bool is_constant; /* its one value, or a null if it has none, fills every slot */
    /* With lists, once it is cached: where each row that starts in it does so. */
    const rf_lance_start *starts;
    uint64_t start_count;
} rf_lance_block;

/* What a definition level says: the depth at which the lists stop, and whether at a null. */
typedef struct rf_lance_meaning {
    uint8_t depth;
    bool is_null;
} rf_lance_meaning;

#define RF_LANCE_MAX_MEANINGS 64

/* Follows a row's levels, perhaps over several blocks. */
typedef struct rf_lance_walk {
    rf_lance_reader *r;
    const rf_lance_page *page;
    rf_cursor layout; /* the message of the page's kind of layout */
    rf_lance_meaning meanings[RF_LANCE_MAX_MEANINGS];
    size_t meaning_count;
    const rf_lance_block *dictionary;     /* if set, values are positions in it */
    uint64_t lengths[RF_LANCE_MAX_LISTS]; /* so far, of the open lists */
    uint32_t open;
} rf_lance_walk;

/* block.c */
rf_status rf_lance_walk_begin(rf_lance_walk *w, rf_cursor layers);
/* Fills in a block, whose memory may be the reader's or pinned. */
typedef rf_status rf_lance_block_fn(rf_lance_walk *w, const void *user, rf_lance_block *out);
/* The cached block, made if need be. */
rf_status rf_lance_get_block(rf_lance_walk *w, rf_lance_object kind, uint64_t part,
                             rf_lance_block_fn *make, const void *user, const rf_lance_block **out);
/* Adds rows that start in this block. With lists, the last is left open. */
rf_status rf_lance_walk_rows(rf_lance_walk *w, const rf_lance_block *block, uint64_t first,
                             uint64_t count);
/* Adds what comes before the block's first start to the open row. */
rf_status rf_lance_walk_rest(rf_lance_walk *w, const rf_lance_block *block);
rf_status rf_lance_walk_end(rf_lance_walk *w);

/* coding.c */
#define RF_LANCE_CHUNK_BUFFERS 8

typedef enum rf_lance_form {
    RF_FORM_CHUNK,  /* a coding takes as many buffers as it needs */
    RF_FORM_BLOCK,  /* one buffer, with headers */
    RF_FORM_ZIPPED, /* one buffer, with bitmaps before the value */
} rf_lance_form;

typedef struct rf_lance_buffers {
    rf_lance_form form;
    rf_cursor items[RF_LANCE_CHUNK_BUFFERS];
    size_t count, next;
    int depth; /* of the coding at hand */
} rf_lance_buffers;

enum {
    RF_CODING_FLAT = 1,
    RF_CODING_VARIABLE = 2,
    RF_CODING_CONSTANT = 3,
    RF_CODING_PACKED_BITS = 4,
    RF_CODING_INLINE_BITS = 5,
    RF_CODING_FSST = 6,
    RF_CODING_RUNS = 8,
    RF_CODING_SPLIT = 9,
    RF_CODING_GENERAL = 10,
    RF_CODING_FIXED_LIST = 11,
    RF_CODING_STRUCT = 12,
    RF_CODING_VARIABLE_STRUCT = 13,
};

rf_status rf_lance_decode_values(rf_lance_reader *r, rf_cursor coding, rf_lance_buffers *buffers,
                                 uint64_t count, rf_lance_values *out);
/* NULL levels if there is no coding. */
rf_status rf_lance_decode_levels(rf_lance_reader *r, rf_cursor coding, rf_cursor bytes,
                                 uint64_t count, const uint8_t **out);
/* Replaces compressed bytes with what they hold. */
rf_status rf_lance_inflate(rf_lance_reader *r, rf_compression scheme, rf_cursor *bytes);
/* Steps over the header of compressed bytes, and returns the size of what they hold. */
uint64_t rf_lance_take_inflated_size(rf_compression scheme, rf_cursor *bytes);
rf_status rf_lance_scheme(rf_cursor general, rf_compression *out, rf_error *err);

/* mini_block.c and full_zip.c: rows of a page. */
rf_status rf_lance_read_mini_block(rf_lance_walk *w, uint64_t first, uint64_t count);
rf_status rf_lance_read_full_zip(rf_lance_walk *w, uint64_t first, uint64_t count);
/* The value of an RF_EXCERPT_ZIPPED. It may be in the codecs' spill. */
rf_status rf_lance_unzip(rf_codecs *codecs, rf_cursor layout, rf_cursor bytes, rf_value *out,
                         rf_error *err);

/* layout.c: a position and a size in the data file. */
rf_status rf_lance_add_blob(rf_lance_reader *r, rf_cursor descriptor);

#endif
