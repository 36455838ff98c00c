/* MCAP files: timed messages on channels, mostly in chunks that may be compressed. A file's own
 * indexes are optional and lack the messages' sizes, so it is scanned once for one of ours. */
#ifndef RF_FORMAT_MCAP_MCAP_H
#define RF_FORMAT_MCAP_MCAP_H

#include "column/column.h"

#define RF_MCAP_MAGIC "\x89MCAP0\r\n"
/* Raise it when a scan would give another result, or the index's bytes change. */
#define RF_MCAP_INDEX_VERSION 1
#define RF_MCAP_IN_FILE UINT32_MAX

typedef struct rf_mcap_chunk {
    uint64_t offset;
    uint32_t stored_size, size;
    uint64_t compression; /* an rf_compression */
} rf_mcap_chunk;

typedef struct rf_mcap_message {
    uint64_t log_time, publish_time;
    uint64_t offset; /* of its data, in its chunk once that is inflated, or else in the file */
    uint32_t size;
    uint32_t chunk; /* a compressed one, or RF_MCAP_IN_FILE */
    uint16_t channel;
    uint16_t video; /* rf_packet_marks, if it is a packet of video */
    uint32_t file;  /* 0 in an index, and for its reader to use */
} rf_mcap_message;

/* An index is this, the chunks, the messages in the file's order, and the records of its schemas
 * and channels. */
typedef struct rf_mcap_counts {
    uint64_t chunks, messages;
    uint64_t is_cut; /* the file ends before its data does */
} rf_mcap_counts;

/* It points into an index's bytes. */
typedef struct rf_mcap_index {
    rf_mcap_counts counts;
    const rf_mcap_chunk *chunks;
    const rf_mcap_message *messages;
    rf_cursor definitions;
} rf_mcap_index;

enum {
    RF_MCAP_FOOTER = 2,
    RF_MCAP_SCHEMA = 3,
    RF_MCAP_CHANNEL = 4,
    RF_MCAP_MESSAGE = 5,
    RF_MCAP_CHUNK = 6,
    RF_MCAP_DATA_END = 15,
};

typedef struct rf_mcap_channel {
    uint16_t id;
    rf_cursor topic, encoding;
    rf_cursor schema_name, schema_encoding, schema; /* empty if it has none */
} rf_mcap_channel;

static inline rf_cursor rf_mcap_take_string(rf_cursor *c)
{
    return rf_take_cursor(c, rf_take_u32(c));
}

/* scan.c: reads the whole file, which has been probed, and verifies its chunks' checksums. Of a
 * file that was cut off, it keeps the whole records. It waits for reads. */
rf_status rf_mcap_scan(rf_index_reader *reader, const rf_source *source, rf_byte_vec *out,
                       rf_error *err);

/* index.c */
/* The bytes are 8-byte aligned. */
rf_status rf_mcap_index_parse(rf_cursor bytes, rf_mcap_index *out, rf_error *err);
/* From the body of a channel's record. False if that is damaged, or its schema is not defined. */
bool rf_mcap_read_channel(rf_cursor definitions, rf_cursor body, rf_mcap_channel *out);
/* Steps to the next record of this kind. */
bool rf_mcap_next_record(rf_cursor *records, uint8_t kind, rf_cursor *body);

/* A message's data. A compressed chunk is inflated into the cache, where all its topics find it,
 * and the range is then pinned. `chunks` are those of its file. Restartable. */
rf_status rf_mcap_find_data(rf_plan *plan, const rf_source *source, const rf_mcap_chunk *chunks,
                            const rf_mcap_message *message, rf_range *out, rf_error *err);

#endif
