/* LeRobot's datasets, versions 2.0, 2.1 and 3.0. */
#ifndef RF_DATASET_LEROBOT_H
#define RF_DATASET_LEROBOT_H

#include "dataset/names.h"
#include "format/parquet/parquet.h"
#include "layout/opener.h"

typedef struct rf_lerobot_lance rf_lerobot_lance;

typedef struct rf_lerobot {
    rf_opener o;
    json_t *info;
    uint64_t chunks_size;
    rf_parquet_table *episodes; /* of version 3, with a row for each in their order */
    uint64_t sample;            /* the episode whose files tell the columns' types */
    rf_column *timestamps;      /* NULL if there are none */
    rf_parquet_table *data;
    uint64_t *stored_rows; /* where each episode begins in that, if they do not lie end to end */
    struct rf_episode_check *check; /* NULL if there is nothing to check by, or no need */
    rf_lerobot_lance *lance;        /* NULL unless that is its storage */
} rf_lerobot;

/* meta.c. RF_ABSENT if there is no such file. */
typedef rf_status rf_line_fn(void *user, json_t *line, rf_error *err);
rf_status rf_lerobot_read_lines(const rf_opener *o, const char *name, rf_line_fn *take, void *user);
rf_status rf_lerobot_open_table(const rf_opener *o, const char *name, rf_parquet_table **out);

/* A whole column, or NULL if the table does not have it. */
rf_status rf_lerobot_read_column(const rf_opener *o, rf_parquet_table *table, const char *name,
                                 bool is_text, const rf_array **out);

/* Their texts, by task_index. */
rf_status rf_lerobot_read_tasks(const rf_opener *o, json_t **out);

/* episodes.c */
rf_status rf_lerobot_read_episodes(rf_lerobot *l);
/* Of version 3: sets `episodes`. RF_ABSENT if there is no such table. */
rf_status rf_lerobot_find_episode_tables(rf_lerobot *l);
/* The usual one, for the data or for videos. */
const char *rf_lerobot_path_template(bool is_v3, bool is_video);

/* Gets the episodes in turn, with the source of each that begins a file, which it takes over. */
typedef rf_status rf_file_fn(void *user, uint64_t episode, rf_source *source);

/* Goes through the files of a camera, or with NULL those of the data. */
rf_status rf_lerobot_walk_files(const rf_lerobot *l, const char *camera, rf_file_fn *visit,
                                void *user);

/* A column of the table of episodes, such as videos/CAMERA/from_timestamp, or NULL. */
rf_status rf_lerobot_episode_numbers(const rf_lerobot *l, const char *camera, const char *name,
                                     const rf_array **out);

/* The file of these numbers: a camera's, or with NULL the data's. RF_ABSENT if there can be none.
 */
rf_status rf_lerobot_file(const rf_lerobot *l, const char *camera, uint64_t chunk, uint64_t file,
                          rf_source **out);

/* data.c: makes the table of data, and finds the episodes in it. */
rf_status rf_lerobot_open_data(rf_lerobot *l);
/* One of its columns, with the episodes' rows end to end. */
rf_status rf_lerobot_data_column(const rf_lerobot *l, const char *name, rf_parquet_form form,
                                 rf_dtype declared, rf_column **out);

/* check.c: that rows are of the episodes which the metadata says, by their episode_index. */
typedef struct rf_episode_check rf_episode_check;

rf_status rf_episode_check_create(const rf_lerobot *l, rf_column *ids, rf_episode_check **out);
void rf_episode_check_release(rf_episode_check *check);
/* A view that checks an episode's ends when it is first read, and with `checks_all` every row. */
rf_status rf_checked_column_create(rf_episode_check *check, rf_column *inner, bool checks_all,
                                   rf_column **out, rf_error *err);

#define RF_TO_READ_UNCHECKED "; layout={\"check_episodes\": False} reads it as its metadata says"

/* features.c: adds a column of the data as what its feature, which may be NULL, says that it is. */
rf_status rf_lerobot_add_feature(rf_lerobot *l, const char *name, const json_t *feature);
/* What a feature says of its videos or images; NULL if nothing. */
const json_t *rf_lerobot_media_info(const json_t *feature);
bool rf_lerobot_is_depth(const json_t *feature);

/* tasks.c: adds the list of tasks, and the column of their texts. */
rf_status rf_lerobot_add_tasks(const rf_lerobot *l);

/* additions.c */
#define RF_LEROBOT_METADATA "meta/" RF_METADATA_NAME ".json"
#define RF_LEROBOT_EPISODE_DATA "meta/episode_data.v1.parquet"
rf_status rf_lerobot_read_additions(const rf_lerobot *l);
/* Once a log's episodes have been joined to the dataset's: their tasks, and the totals. */
rf_status rf_lerobot_add_logged(const rf_opener *o, const rf_dataset *logged);

/* camera.c */
rf_status rf_lerobot_add_camera(const rf_lerobot *l, const char *name, const json_t *feature);

/* lance.c */
rf_status rf_lerobot_lance_open(rf_lerobot *l);
void rf_lerobot_lance_free(rf_lerobot_lance *lance);
rf_status rf_lerobot_lance_column(const rf_lerobot *l, const char *name, rf_parquet_form form,
                                  rf_column **out);
/* The video that would otherwise have this path. Its blobs are borrowed. */
rf_status rf_lerobot_lance_video(const rf_lerobot *l, const char *path, rf_video_file *out);

/* modality.c */
#define RF_LEROBOT_MODALITY "meta/modality.json"
#define RF_MODALITY_KEY "modality" /* in a dataset's metadata */
rf_status rf_lerobot_read_modality(const rf_opener *o);
/* Once the columns have all their rows. It does nothing to other datasets. */
rf_status rf_lerobot_add_aliases(const rf_opener *o);
rf_status rf_lerobot_add_alias_stats(const rf_dataset *dataset, json_t *stats, rf_error *err);

/* stats.c: NULL if it has none. */
rf_status rf_lerobot_read_stats(rf_dataset *dataset, json_t **out, rf_error *err);

#endif
