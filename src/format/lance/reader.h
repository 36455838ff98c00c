/* Turns some rows of a data file into excerpts: ranges of the plan that, end to end, are the rows'
 * values. Large values are ranges of the file, which tasks read and unwrap. What is coded in
 * blocks is decoded here and cached, and its excerpts are pinned. All of it is restartable. */
#ifndef RF_FORMAT_LANCE_READER_H
#define RF_FORMAT_LANCE_READER_H

#include "format/lance/table.h"
#include "io/scratch.h"

/* An excerpt's tag is its kind, and above that a number. */
typedef enum rf_excerpt_kind {
    RF_EXCERPT_PLAIN,
    RF_EXCERPT_NULL,     /* a null value, or that many bytes of null numbers */
    RF_EXCERPT_NULL_ROW, /* a null list */
    RF_EXCERPT_REPEATED, /* that many times */
    RF_EXCERPT_BITS,     /* eight times their count, plus the position of the first */
    RF_EXCERPT_PAGE,     /* no value, but the full-zip layout of the excerpt after it */
    RF_EXCERPT_ZIPPED,   /* a value with its control word and length, perhaps compressed */
} rf_excerpt_kind;

static inline uint64_t rf_excerpt_tag(rf_excerpt_kind kind, uint64_t number)
{
    return number << 8 | kind;
}

/* In a unit's tag: its excerpts must be put together in the scratch. */
#define RF_LANCE_JOIN ((uint64_t)1 << 63)

#define RF_LANCE_MAX_BUFFERS 12
#define RF_NULL_LIST UINT64_MAX

typedef struct rf_lance_page {
    uint32_t column, number;
    uint64_t first_row, rows;
    uint64_t first_item; /* of a list's page in format 2.0 */
    bool has_layout;     /* the encoding is a PageLayout (2.1 on), not an ArrayEncoding (2.0) */
    bool is_blob;        /* in format 2.0 */
    rf_cursor encoding;
    uint32_t buffer_count;
    uint64_t offsets[RF_LANCE_MAX_BUFFERS], sizes[RF_LANCE_MAX_BUFFERS];
} rf_lance_page;

/* What the lists at each depth turn out to be like. */
typedef struct rf_lance_survey {
    uint64_t lengths[RF_LANCE_MAX_LISTS];
    bool is_irregular;
} rf_lance_survey;

typedef struct rf_lance_reader {
    rf_plan *plan;
    rf_error *err;
    rf_lance_table *table;
    const rf_lance_leaf *leaf;
    const uint64_t *lengths; /* that the lists must have; NULL if they are ragged */
    rf_lance_survey *survey; /* if set, is filled in, and no excerpts are made */
    const rf_lance_file *file;
    rf_value *descriptor; /* if set, gets the one value instead: a blob's */
    size_t first_excerpt; /* of the unit */
    uint64_t bytes;       /* of the unit's values */
    uint64_t values;      /* the unit's strings and bytes */
    rf_scratch scratch;   /* for a block while it is decoded */
} rf_lance_reader;

/* What is cached of a data file. */
typedef enum rf_lance_object {
    RF_LANCE_PAGES,
    RF_LANCE_INFLATED,
    RF_LANCE_CHUNKS,
    RF_LANCE_DICTIONARY,
    RF_LANCE_BLOCK,
} rf_lance_object;

static inline rf_key rf_lance_key(const rf_lance_reader *r, rf_lance_object kind, uint64_t column,
                                  uint64_t page, uint64_t part)
{
    /* The top bit keeps these apart from the file's pages of bytes, whose keys are offsets. */
    return (rf_key){r->file->source->id, (uint64_t)(8 | kind) << 60 | column, page << 32 | part};
}

/* excerpts.c */
rf_status rf_lance_add_range(rf_lance_reader *r, const rf_source *source, uint64_t offset,
                             uint64_t size, uint64_t tag);
rf_status rf_lance_add_pinned(rf_lance_reader *r, const uint8_t *data, uint64_t size, uint64_t tag);
/* `width` is the bytes of each, or 0 for strings and bytes. */
rf_status rf_lance_add_nulls(rf_lance_reader *r, uint64_t count, uint64_t width);
rf_status rf_lance_note_list(rf_lance_reader *r, uint32_t depth, uint64_t length);
/* 8-byte aligned, counted against the index's allowance, and freed by rf_lance_free_all. */
rf_status rf_lance_allocate(rf_lance_reader *r, uint64_t bytes, void *address_of_pointer);
void rf_lance_free_all(rf_lance_reader *r);

/* pages.c */
/* Rows of a fragment as they are stored, deleted ones included. */
rf_status rf_lance_read_rows(rf_lance_reader *r, const rf_lance_fragment *fragment, uint64_t first,
                             uint64_t count);
/* Rows of one of the file's columns, which holds the lists at `depth` or else the values. */
rf_status rf_lance_read_column(rf_lance_reader *r, int32_t column, uint32_t depth, uint64_t first,
                               uint64_t count);
/* -1 if the file does not have the field. */
int32_t rf_lance_column_of(const rf_lance_reader *r, int32_t field_id);
/* Bytes of one of a page's buffers, pinned. */
rf_status rf_lance_get(rf_lance_reader *r, const rf_lance_page *page, uint64_t buffer,
                       uint64_t offset, uint64_t size, rf_cursor *out);

/* These two take rows of a page: array.c for format 2.0, and layout.c for the later ones. */
rf_status rf_lance_read_array(rf_lance_reader *r, const rf_lance_page *page, uint32_t depth,
                              uint64_t first, uint64_t count);
rf_status rf_lance_read_layout(rf_lance_reader *r, const rf_lance_page *page, uint64_t first,
                               uint64_t count);

/* decode.c */
rf_status rf_lance_decode(const rf_decode *work, const rf_lance_leaf *leaf, rf_error *err);

#endif
