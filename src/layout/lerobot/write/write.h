/* Writes LeRobot's versions 3.0 and 2.1. All is staged as a whole dataset, which for an append has
 * links to the old files, and takes its place in one step. */
#ifndef RF_LAYOUT_LEROBOT_WRITE_WRITE_H
#define RF_LAYOUT_LEROBOT_WRITE_WRITE_H

#include "format/parquet/write.h"
#include "layout/lerobot/lerobot.h"
#include "transaction/transaction.h"

/* summary.c: a feature's statistics, by its last axis or by channel. */

typedef enum rf_statistic {
    RF_STAT_MIN,
    RF_STAT_MAX,
    RF_STAT_MEAN,
    RF_STAT_STD,
    RF_STAT_FIRST_QUANTILE,
    RF_STATS = RF_STAT_FIRST_QUANTILE + 5,
} rf_statistic;

extern const char *const rf_statistic_names[RF_STATS];

typedef struct rf_feature_stats {
    uint64_t width, rows;
    bool is_by_channel, has_quantiles;
    double *values; /* by statistic, and then along the width */
    double *gaps;   /* after those: along the width, the rows that did not count */
} rf_feature_stats;

/* What is gathered of one episode. Zero it to begin. */
typedef struct rf_feature_tally {
    double *sums; /* for each place along the width: a count, a mean, squares, a least and a most */
    RF_VEC(double) sampled; /* whole lines, of every `stride` one */
    uint64_t lines, stride;
    rf_level_counts levels;
} rf_feature_tally;

rf_status rf_feature_stats_init(rf_feature_stats *stats, const rf_field *field, rf_error *err);
rf_status rf_tally_numbers(rf_feature_tally *tally, uint64_t width, rf_dtype dtype,
                           rf_values values, rf_error *err);
void rf_tally_levels(rf_feature_tally *tally, const rf_level_counts *levels);
/* Once `out` has its rows. Each also empties the tally. */
rf_status rf_tally_end_numbers(rf_feature_tally *tally, rf_feature_stats *out, rf_error *err);
void rf_tally_end_levels(rf_feature_tally *tally, rf_feature_stats *out);
/* As LeRobot does: of quantiles, the lowest of the low ones and the highest of the others. */
void rf_feature_stats_merge(rf_feature_stats *all, const rf_feature_stats *more);
/* NULL if memory ran out. */
json_t *rf_feature_stats_json(const rf_feature_stats *stats);
/* False unless it has the moments, of that width. */
bool rf_feature_stats_parse(const json_t *tree, rf_feature_stats *out);

/* Where a file is, among its kind. */
typedef struct rf_file_place {
    uint64_t chunk, file;
} rf_file_place;

typedef struct rf_feature_writer {
    size_t leaf; /* in the data, or in the episode data; SIZE_MAX if it has none */
    rf_feature_stats own,
        all; /* of the episode, and of the dataset; with no width if it has none */
    bool lacks_old_stats;
    rf_feature_tally tally;
    double *known; /* of a camera: each new episode's statistics in its source, or NaNs */
    bool uses_known;

    rf_video_joiner *video;
    rf_file_place place;
    uint64_t first_frame;             /* of the episode, in that file */
    const char *codec, *pixel_format; /* of its first file */
} rf_feature_writer;

typedef struct rf_lerobot_writer {
    bool is_v3;
    rf_path root;
    json_t *old_info; /* NULL unless it appends */
    uint64_t chunks_size;
    uint64_t known_episodes, known_rows; /* that were there to be written when it began */
    rf_parquet_writer data, episodes, episode_data;
    rf_file_place data_place, episodes_place;
    rf_names episode_columns; /* that the dataset's table of episodes has, in order */
    rf_out episode_lines, stats_lines;
    json_t *episode_tasks;
    rf_feature_writer features[];
} rf_lerobot_writer;

/* rows.c: as in rf_target_ops. */
rf_status rf_lerobot_add_fields(rf_fields *fields, rf_error *err);
rf_status rf_lerobot_make_rows(rf_transaction *t, const rf_episode_ref *from, rf_error *err);
/* Whether it is one of LeRobot's features, as opposed to what its readers derive. */
bool rf_lerobot_is_feature(const rf_field *field);

/* known.c: the statistics that sources have stored of the cameras' episodes. */
rf_status rf_lerobot_find_known_stats(const rf_transaction *t, rf_error *err);
/* NULL if there are none. */
const double *rf_lerobot_known_stats(const rf_transaction *t, const rf_piece *piece);

/* files.c */
#define RF_LEROBOT_DATA_MIB 100
#define RF_LEROBOT_VIDEO_MIB 200
/* In the stage. For version 2, the place's file is the episode. A NULL camera means the data. */
rf_path rf_lerobot_file_path(const rf_lerobot_writer *l, const char *camera, rf_file_place place);
/* The place after the last that is taken in a folder of the dataset. */
rf_status rf_lerobot_first_free(const rf_transaction *t, const char *folder, rf_file_place *out,
                                rf_error *err);
rf_file_place rf_lerobot_next_place(const rf_lerobot_writer *l, rf_file_place place);
/* Gives the stage all files of the dataset that it lacks. */
rf_status rf_lerobot_link_old_files(const rf_transaction *t, rf_error *err);
rf_status rf_lerobot_check_replaceable(const char *path, rf_error *err);

/* episodes.c: the table of episodes, or the lines that version 2 has in its place. */
rf_status rf_lerobot_begin_episodes(const rf_transaction *t, rf_error *err);
rf_status rf_lerobot_add_episode(const rf_transaction *t, uint64_t rows, rf_error *err);
rf_status rf_lerobot_finish_episodes(const rf_transaction *t, rf_error *err);

/* meta.c: the info, the tasks, the statistics and reelfeed's own metadata. */
rf_status rf_lerobot_write_meta(const rf_transaction *t, rf_error *err);

#endif
