/* A clip's number is turned into rows on demand, so memory follows episodes and not clips. A view
 * first turns its own number into that of a clip under it, until one is of a dataset. */
#ifndef RF_CLIPS_CLIPS_H
#define RF_CLIPS_CLIPS_H

#include <reelfeed/clips.h>

#include "base/hash.h"
#include "clips/window.h"
#include "order/blend.h"

typedef enum rf_role {
    RF_ROLE_ROWS,
    RF_ROLE_IS_PAD,
    RF_ROLE_IS_REAL,
    RF_ROLE_HAS, /* which of the key's last axis the source has, or whether it has the key */
    RF_ROLE_SOURCE,
} rf_role;

/* What an output is made from, for the samples of one source. */
typedef struct rf_feed {
    rf_role role;
    const rf_window *window; /* NULL if the source does not have the key */
    uint64_t base;           /* of its rows in the output's column */
} rf_feed;

typedef enum rf_clips_kind {
    RF_CLIPS_OF_DATASET,
    RF_CLIPS_LISTED,
    RF_CLIPS_WEIGHTED,
    RF_CLIPS_MIXED,
} rf_clips_kind;

struct rf_clips {
    rf_refs refs;
    rf_clips_kind kind;
    uint64_t count, total;
    /* The number after the last clip of each episode, or of each source of a mix. */
    uint64_t *ends;
    bool is_remote, draws;
    /* For a saved state. */
    uint64_t episodes, lengths_digest, numbers_digest, keys_digest;
    json_t *_Atomic contents;
    bool has_more_dense; /* by default, than "action" */
    size_t output_count;
    rf_output *outputs; /* with names of their own. A listed or a weighted view has none. */
    rf_feed *feeds;     /* by source of a mix, and then by output */
    size_t window_count;
    rf_window *windows;

    /* Of a dataset. */
    rf_dataset *dataset;
    uint64_t frameskip, first_anchor;
    /* With `where`: the number after each run's last clip, and the row of its first. */
    RF_VEC(uint64_t) run_ends, run_rows;
    uint64_t *row_starts; /* of the episodes end to end, and then their end; NULL unless needed */
    rf_goal_opts goals;   /* with no keys; its size is 0 if there are none */

    /* Of a view. */
    rf_clips **sources;
    size_t source_count;
    uint64_t *ids;
    rf_blend blend;
    bool has_one_per_episode; /* of weighted clips */
};

/* All that a sample's random choices come from. */
typedef struct rf_sample_key {
    uint64_t seed, epoch;
    bool is_shuffled;
    uint64_t serial; /* tells it from the epoch's other samples, even of the same clip */
} rf_sample_key;

static inline uint64_t rf_sample_seed(rf_sample_key key)
{
    return rf_hash_add(rf_hash_add(key.seed, key.epoch), key.serial);
}

/* From 0 up to 1. */
static inline double rf_fraction_of(uint64_t bits)
{
    return (double)(bits >> 11) * 0x1p-53;
}

typedef struct rf_place {
    const rf_clips *clips; /* of a dataset */
    size_t source;
    uint64_t id;     /* that names it in the clips at hand, in every epoch */
    uint64_t own_id; /* in those of the dataset */
    uint64_t episode, row;
} rf_place;

static inline uint64_t rf_end_before(const uint64_t *ends, size_t i)
{
    return i ? ends[i - 1] : 0;
}

static inline bool rf_clips_take_turns(const rf_clips *clips)
{
    return clips->kind == RF_CLIPS_WEIGHTED || clips->kind == RF_CLIPS_MIXED;
}

/* anchors.c: of a dataset's clips. */
rf_place rf_anchors_place(const rf_clips *clips, uint64_t id);
/* The episode's first clip at this row or later, or else the number after its last. */
uint64_t rf_anchors_first_from(const rf_clips *clips, uint64_t episode, uint64_t row);

/* choose.c */
rf_place rf_clips_place(const rf_clips *clips, uint64_t id, rf_sample_key key);

/* Fills a sample's slots, as an rf_choose_fn does. The outputs are the owner's, or a copy that has
 * been transformed. */
rf_place rf_clips_choose(const rf_clips *clips, const rf_output *outputs, uint64_t id,
                         rf_sample_key key, void *const *slots);

/* Begins the message with the dataset, the column, the episode and the row. */
void rf_clips_blame(const rf_clips *clips, const rf_blame *blame, rf_error *err);

rf_status rf_clips_check_ids(const rf_clips *clips, const uint64_t *ids, size_t count,
                             rf_error *err);

/* subsets.c: once the count is set. */
rf_status rf_clips_set_blend(rf_clips *clips, const double *weights, const uint64_t *sizes,
                             size_t count, rf_error *err);

/* contents.c: as dataset/contents.h gives them, of the columns that are loaded. The first call that
 * succeeds reads them, and the clips then hold them. */
rf_status rf_clips_contents(const rf_clips *clips, const json_t **out, rf_error *err);

/* transforms.c: the text maps keys to lists, and `outputs` are a copy of the owner's. The caller
 * releases the columns that are made, which are by output, also if this fails. */
rf_status rf_outputs_transform(const rf_clips *owner, const char *transforms, rf_output *outputs,
                               rf_column **made, rf_error *err);
rf_status rf_clips_transform(rf_clips *clips, const char *transforms, rf_error *err);

/* goals.c */
rf_status rf_goals_check(rf_goal_opts *goals, uint32_t num_steps, rf_error *err);

/* The rows that must follow an anchor. */
uint64_t rf_goals_rows_after(const rf_clips *clips);
uint64_t rf_goals_digest(const rf_goal_opts *goals);

/* Moves the place to its goal. */
void rf_goals_draw(rf_place *place, uint64_t seed);

/* clips.c */

/* With space for so many of each, and feeds for each source. NULL if memory ran out. */
rf_clips *rf_clips_allocate(rf_clips_kind kind, size_t outputs, rf_clips *const *sources,
                            size_t count);

/* Gives the clips out, or releases them. */
rf_status rf_clips_end(rf_clips *clips, rf_status status, rf_clips **out);

/* The clips that own the outputs. */
const rf_clips *rf_clips_output_owner(const rf_clips *clips);

/* A owner has these many: a mix's, or else itself. */
static inline size_t rf_clips_source_count(const rf_clips *owner)
{
    return rf_max(owner->source_count, 1);
}

/* The clips of a dataset that are behind one of them. */
static inline const rf_clips *rf_clips_source(const rf_clips *owner, size_t source)
{
    return owner->dataset ? owner : rf_clips_output_owner(owner->sources[source]);
}

static inline const rf_feed *rf_clips_feed(const rf_clips *owner, size_t source, size_t output)
{
    return &owner->feeds[source * owner->output_count + output];
}

/* Its number, or the count of them. */
size_t rf_clips_find_output(const rf_clips *clips, const char *name);

/* What follows the key in the name of such an output. */
const char *rf_role_suffix(rf_role role);

/* With no name. The window is NULL for the source's number. */
rf_output rf_output_for(const rf_window *window, rf_role role);

/* Adds the output that has this role for the window, which is NULL for the source's number. */
rf_status rf_clips_add_output(rf_clips *clips, const rf_window *window, rf_role role,
                              rf_error *err);

#endif
