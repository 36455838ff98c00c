/* An episode log: a folder that takes one more episode at a cost that does not grow, while it is
 * read. A recording keeps one beside its dataset until it closes, and a replay buffer is one.
 * docs/collecting.md describes the format. */
#ifndef RF_LAYOUT_LOG_LOG_H
#define RF_LAYOUT_LOG_LOG_H

#include "layout/opener.h"
#include "transaction/transaction.h"

#define RF_LOG_SUFFIX ".pending-v2"
#define RF_LOG_HEADER "episode_log.json"
#define RF_LOG_LOCK "lock"
#define RF_LOG_LAYOUT "episode-log"

/* header.c */

typedef enum rf_log_form {
    RF_LOG_ARRAY,  /* rows of one size */
    RF_LOG_VALUES, /* of any size, and then their offsets */
    RF_LOG_IMAGES, /* the same, of images' files */
    RF_LOG_VIDEO,  /* one MP4 file */
} rf_log_form;

typedef struct rf_log_column {
    const char *name; /* it lasts as long as the header */
    rf_log_form form;
    bool per_episode;
    rf_column like;
} rf_log_column;

typedef struct rf_log_header {
    json_t *tree;
    const char *id;
    uint64_t capacity; /* in rows; 0 for none */
    double fps;
    bool is_in_memory;
    uint64_t episodes_before, rows_before; /* those of the dataset that it goes on from */
    RF_VEC(rf_log_column) columns;
} rf_log_header;

/* Free it also if these fail. The second gives RF_ABSENT if the folder has none. */
rf_status rf_log_header_parse(rf_cursor text, rf_log_header *out, rf_error *err);
rf_status rf_log_header_read(const char *folder, rf_log_header *out, rf_error *err);
void rf_log_header_free(rf_log_header *header);
/* Of the log that a transaction would begin. */
rf_status rf_log_header_make(const rf_transaction *t, rf_log_header *out, rf_error *err);
/* In one step, over any that is there. */
rf_status rf_log_header_write(const char *folder, const rf_log_header *header, rf_error *err);
/* "" if there is no log. */
rf_status rf_log_read_id(const char *folder, rf_text *out, rf_error *err);

/* index.c. An entry is these words, then an offset and a size for each column, and a checksum. */

enum {
    RF_ENTRY_ROWS,
    RF_ENTRY_ROWS_BEFORE, /* since the log began */
    RF_ENTRY_END,         /* of its bytes in the segment's data */
    RF_ENTRY_SALT,        /* tells it from any other episode */
    RF_ENTRY_COLUMNS,
};

static inline size_t rf_log_entry_words(const rf_log_header *header)
{
    return RF_ENTRY_COLUMNS + 2 * header->columns.count + 1;
}

typedef RF_VEC(uint64_t) rf_log_words;

uint64_t rf_log_entry_checksum(const uint64_t *entry, size_t words);
/* Adds the whole entries. One that is cut short or damaged at the end was never committed. */
rf_status rf_log_index_parse(rf_cursor bytes, const rf_log_header *header, rf_log_words *entries,
                             rf_error *err);
/* Each is named after its first episode's number. They ascend. */
rf_status rf_log_list_segments(const char *folder, rf_log_words *firsts, rf_error *err);
rf_path rf_log_segment_path(const char *folder, uint64_t first, const char *kind);

/* mapping.c */
typedef struct rf_log_mapping {
    const uint8_t *bytes;
    size_t size, users;
    uint64_t file; /* the source's version */
    struct rf_log_mapping *next;
} rf_log_mapping;

/* Of a source that is held. NULL if it cannot be, and then it is read. */
rf_log_mapping *rf_log_map(const rf_source *data);
void rf_log_unmap(rf_log_mapping *mapping);

typedef struct rf_log_segment {
    rf_source *data;
    rf_log_mapping *mapping;
} rf_log_segment;

/* The episodes that a log had at one moment. Their files are held open. */
typedef struct rf_log {
    rf_refs refs;
    rf_log_header header;
    uint64_t first_number, episodes;
    rf_log_words entries, ends; /* the second: the row after each episode's last */
    RF_VEC(rf_log_segment) segments;
    rf_log_words segment_ends; /* the episode after each one's last */
} rf_log;

/* RF_ABSENT if there is none. */
rf_status rf_log_open(const char *folder, rf_log **out, rf_error *err);
void rf_log_release(rf_log *log);

static inline const uint64_t *rf_log_entry(const rf_log *log, uint64_t episode)
{
    return log->entries.items + episode * rf_log_entry_words(&log->header);
}

/* column.c: images and videos come as the bytes of their files. */
rf_status rf_log_column_create(rf_log *log, size_t index, rf_column **out, rf_error *err);

/* read.c */
rf_path rf_log_beside(const char *dataset);
/* Adds the episodes of the log beside the opener's dataset, if it has one. */
rf_status rf_log_join(const rf_opener *o);

/* write.c */
extern const rf_target_ops rf_log_ops;
/* Whether a log can have a file of this name. */
bool rf_log_owns(const char *name);
rf_status rf_log_check_all_owned(const char *folder, rf_error *err);

#endif
