/* Robots' recordings in MCAP. A *bag* is an episode: one file, or the files of a rosbag2 folder.
 * Its topics have their own times, so each column is made with a row for each message, and is then
 * aligned to the episode's rows. */
#ifndef RF_LAYOUT_MCAP_MCAP_H
#define RF_LAYOUT_MCAP_MCAP_H

#include "column/ticks.h"
#include "format/mcap/mcap.h"
#include "format/message/message.h"
#include "layout/scans.h"

/* bags.c: the dataset of these files in the opener's folder, which are in natural order. */
rf_status rf_mcap_open_paths(const rf_opener *o, const rf_names *paths);

/* What a bag's topics share. */
typedef struct rf_bag_files {
    rf_refs refs;
    size_t count;
    struct {
        rf_source *source;
        rf_mcap_chunk *chunks;
    } items[];
} rf_bag_files;

/* Frames from a key frame on. */
typedef struct rf_topic_gop {
    uint64_t first;
    rf_mcap_message setup; /* with the parameter sets that its key frame lacks; else of size 0 */
} rf_topic_gop;

typedef struct rf_topic {
    rf_refs refs;
    rf_bag_files *files;
    char *name, *type;
    rf_message_schema schema;
    char *fault; /* why its messages cannot be read, or NULL */
    bool by_publish_time;
    RF_VEC(rf_mcap_message) messages; /* by time, and at least one unless it has a fault */
    RF_VEC(rf_topic_gop) gops;        /* of video, whose messages are then its frames */
    uint64_t read_bytes;              /* the most that getting one message takes */
} rf_topic;

typedef struct rf_bag {
    const char *path;          /* for messages */
    RF_VEC(rf_topic *) topics; /* by name; those with no messages are left out */
} rf_bag;

/* topics.c */
/* Free it also if this fails. */
rf_status rf_bag_read(const rf_opener *o, const rf_indexed_file *files, size_t count, rf_bag *out);
void rf_bag_free(rf_bag *bag);
/* NULL if it has none of this name. */
rf_topic *rf_bag_topic(const rf_bag *bag, const char *name);
void rf_topic_release(rf_topic *topic);

static inline uint64_t rf_topic_time(const rf_topic *topic, size_t message)
{
    const rf_mcap_message *m = &topic->messages.items[message];
    return topic->by_publish_time ? m->publish_time : m->log_time;
}

static inline bool rf_topic_is(const rf_topic *topic, const char *type)
{
    return rf_message_type_is(rf_cursor_over(topic->type, strlen(topic->type)), type);
}

/* messages.c: what the columns of a topic's messages share. */
typedef struct rf_topic_column {
    rf_column column;
    rf_topic *topic;
    uint64_t more_scratch; /* than a row */
} rf_topic_column;

/* `shape` is that of a row. Release the topic when it ends. */
void rf_topic_column_init(rf_topic_column *column, const rf_column_ops *ops, rf_topic *topic,
                          rf_dtype dtype, const uint64_t *shape, uint32_t ndim);
/* Restartable. */
rf_status rf_topic_find_data(const rf_topic *topic, const rf_mcap_message *message, rf_plan *plan,
                             rf_range *out, rf_error *err);
/* A `locate` that makes a unit of each row, with its message as the range, and a row of scratch. */
rf_status rf_topic_locate(const rf_column *column, rf_rows rows, rf_plan *plan, rf_error *err);
rf_status rf_topic_identify(const rf_column *column, uint64_t row, rf_plan *plan, rf_digest *digest,
                            rf_error *err);
void rf_topic_describe(const rf_column *column, rf_text *text);
/* The messages as they are, in bytes. */
rf_status rf_messages_column_create(rf_topic *topic, rf_column **out, rf_error *err);
/* For a column that holds nothing else. */
void rf_topic_column_destroy(rf_column *column);
/* Adds a message's data to `out`. It waits. */
rf_status rf_topic_read(const rf_opener *o, const rf_topic *topic, const rf_mcap_message *message,
                        rf_byte_vec *out);

/* These make columns with a row for each message, and take their form from `example`, the first. */
/* fields.c. `joints` has the names that this column's numbers are to be ordered by, as an array;
 * an empty one is filled in, if the messages name them. `known` has earlier columns' arrays.
 * RF_ABSENT if the field is empty. */
rf_status rf_field_column_create(const rf_opener *o, rf_topic *topic, rf_cursor example,
                                 const char *path, json_t *joints, json_t *known, rf_column **out);
/* images.c. RF_DECLINED unless it is a topic of images. */
rf_status rf_camera_column_create(const rf_opener *o, rf_topic *topic, rf_cursor example,
                                  rf_column **out);
bool rf_topic_is_camera(const rf_topic *topic);
/* video.c */
rf_status rf_topic_find_gops(rf_topic *topic, rf_error *err);
rf_status rf_packets_column_create(const rf_opener *o, rf_topic *topic, rf_cursor example,
                                   rf_column **out);

/* align.c */
typedef struct rf_row_times {
    RF_VEC(uint64_t) times;
    RF_VEC(uint8_t) is_fresh;
} rf_row_times;

/* Adds an episode's rows: at `fps`, or with 0 at each message of `leader`. All are fresh. */
rf_status rf_row_times_add(rf_row_times *rows, rf_topic *const *topics, size_t count,
                           const rf_topic *leader, double fps, rf_error *err);
/* The messages' column as that of the rows from `first` on. Those at which the latest message is
 * older than `max_age` are no longer fresh. */
rf_status rf_align_column(rf_column *messages, const rf_topic *topic, rf_row_times *rows,
                          uint64_t first, uint64_t max_age, rf_column **out, rf_error *err);

/* columns.c: fills in a dataset whose episodes are these bags, where they have a path.
 * `joints` gets the names of each column's numbers, if it has any. */
rf_status rf_mcap_add_columns(const rf_opener *o, const rf_bag *bags, json_t *joints);

#endif
