/* The seam between formats and the engine. A column says which units some rows need and which
 * byte ranges each unit needs, and decodes a unit once those bytes are here. It does no I/O of its
 * own and never changes, so any number of threads and contexts can share it. */
#ifndef RF_COLUMN_COLUMN_H
#define RF_COLUMN_COLUMN_H

#include "base/digest.h"
#include "base/limits.h"
#include "base/search.h"
#include "base/text.h"
#include "codec/compress.h"
#include "column/sink.h"
#include "io/scratch.h"

typedef struct rf_column rf_column;
struct rf_missing_search;

/* Wanted rows, ascending and distinct. A sink knows a row by its address in `ids`. */
typedef struct rf_rows {
    const uint64_t *ids;
    size_t count;
    uint64_t base; /* where this column begins, if it is part of a longer one */
    /* Between these two ids, any other row is `base` away from its id too. Empty if that is not
     * known. */
    uint64_t low, high;
    /* If set, a view has put other numbers in place of the ids, and the three above go by those. */
    const struct rf_row_map *map;
} rf_rows;

/* For a view whose rows are no runs of the column that it hands them to. It lasts as long as the
 * plan. */
typedef struct rf_row_map {
    const rf_column *column; /* the view */
    rf_rows outer;           /* as they came to that */
    /* From any row of the inner column to the view's. False if it has none. */
    bool (*back)(const struct rf_row_map *map, uint64_t inner_row, uint64_t *row);
    uint64_t rows[]; /* for each of `outer` */
} rf_row_map;

static inline uint64_t rf_row(rf_rows rows, size_t i)
{
    return (rows.map ? rows.map->rows[rows.ids + i - rows.map->outer.ids] : rows.ids[i]) -
           rows.base;
}

/* The id that a row would have if it were wanted. False if that is not known. */
static inline bool rf_rows_find_id(rf_rows rows, uint64_t row, uint64_t *id)
{
    for (;; rows = rows.map->outer) {
        *id = row + rows.base;
        if (*id < rows.low || *id >= rows.high)
            return false;
        if (!rows.map || !rows.map->back(rows.map, *id, &row))
            return !rows.map;
    }
}

static inline rf_rows rf_rows_between(rf_rows rows, size_t first, size_t end)
{
    rows.ids += first;
    rows.count = end - first;
    return rows;
}

/* For a view, whose rows from `first` up to `end` are one run of the column that it hands them to.
 */
static inline rf_rows rf_rows_within(rf_rows rows, uint64_t first, uint64_t end)
{
    uint64_t row = rf_row(rows, 0), id = row + rows.base;
    rows.low = rf_max(rows.low, id - rf_min(row - first, id));
    rows.high = rf_min(rows.high, rf_add(id, end - row));
    return rows;
}

/* Of runs with these ends, the one that row `first` is in. `end` gets the row after its last. */
static inline size_t rf_rows_run(rf_rows rows, size_t first, const uint64_t *ends, size_t count,
                                 size_t *end)
{
    size_t run = rf_first_above(ends, count, rf_row(rows, first));
    for (*end = first + 1; *end < rows.count && rf_row(rows, *end) < ends[run];)
        ++*end;
    return run;
}

typedef struct rf_range {
    const rf_source *source; /* NULL: `data` is pinned, and there is nothing to read */
    uint64_t offset, size;   /* an empty range is not read, and only carries its tag */
    uint64_t tag;            /* the column's own */
    const uint8_t *data;     /* set for decoding */
    bool is_pinned;          /* `data` is, though it has a source */
    bool may_be_rewritten;   /* by an append, with the same rows and more */
    size_t read;             /* the engine's own */
} rf_range;

static inline bool rf_range_is_read(const rf_range *range)
{
    return range->source && range->size && !range->is_pinned;
}

/* Rows that are decoded together. Each wanted row is in exactly one unit, and comes out whole. */
typedef struct rf_unit {
    const rf_column *column;
    rf_rows rows;
    uint64_t scratch_bytes;
    uint64_t value_bytes;   /* variable columns: the sum of the values' sizes, as far as known */
    uint64_t extra_rows;    /* decoded on the way to the wanted ones */
    const rf_column *outer; /* if set, decodes the unit instead, with the help of `column` */
    const rf_pipeline *pipeline; /* that the sink puts its rows through */
    size_t first_range, range_count;
    uint64_t tag; /* the column's own */
    /* If not 0, it decodes many rows to give a few, and so does any other of its column with this
     * number. */
    uint64_t pass;
    /* The engine's own. */
    rf_digest identity;
    bool is_worth_caching, has_identity, is_on_disk;
    bool needs_new_plan; /* a cache no longer had it */
    bool is_cached;      /* it stands for rows that the frame cache had */
} rf_unit;

typedef struct rf_plan {
    rf_index_reader *index;
    rf_codecs *codecs;
    rf_sink *sink;         /* for rows that are delivered inline: see column/inline_read.h */
    bool caches_decoded;   /* the column is small enough to be cached as it is decoded */
    uint64_t small_bytes;  /* the most that such a column has */
    bool needs_pins;       /* the units refer to what the index has pinned */
    const uint64_t *blame; /* the row being located, for the error message */
    RF_VEC(rf_unit) units;
    RF_VEC(rf_range) ranges;
    rf_scratch maps; /* that the units' rows refer to */
} rf_plan;

typedef struct rf_decode {
    const rf_unit *unit;
    const rf_range *ranges; /* the unit's */
    uint8_t *scratch;       /* 64-byte aligned */
    rf_codecs *codecs;
    rf_cache *cache;
    rf_sink *sink;
    uint64_t *blame;  /* the id of the row at fault; at first the unit's first */
    uint64_t *frames; /* counts the frames that a video's decoder is given */
} rf_decode;

typedef struct rf_column_ops {
    /* Adds the rows' units to the plan, in order. Restartable: after a miss it goes on with the
     * other rows, returns RF_AGAIN, and is run again on an emptied plan. */
    rf_status (*locate)(const rf_column *column, rf_rows rows, rf_plan *plan, rf_error *err);
    /* Gives each of the unit's rows to the sink. */
    rf_status (*decode)(const rf_decode *work, rf_error *err);
    /* How it is stored, for people. */
    void (*describe)(const rf_column *column, rf_text *text);
    void (*destroy)(rf_column *column);
    /* Optional, for bytes: where a row lies as it is, in a source that lasts as long as the column.
     * Restartable. */
    rf_status (*place)(const rf_column *column, uint64_t row, rf_plan *plan, rf_range *out,
                       rf_error *err);
    /* For a column that is stored in files, as opposed to a view, which has no units of its own.
     * Adds to a digest all that this row depends on but for its number: the files, where in them it
     * lies, and how it is decoded. Rows that can share a unit get the same. RF_ABSENT if a change
     * could go unnoticed. Restartable. */
    rf_status (*identify)(const rf_column *column, uint64_t row, rf_plan *plan, rf_digest *digest,
                          rf_error *err);
    /* Optional: see column/missing.h. The rows are reported as `shift` further on, wrapping. */
    rf_status (*find_missing)(const rf_column *column, uint64_t first, uint64_t end, uint64_t shift,
                              struct rf_missing_search *search, rf_error *err);
    /* For a view that only renumbers rows: the column that has this one, and its number there. */
    const rf_column *(*inner)(const rf_column *column, uint64_t *row);
    /* For such a view that may show a row several times: how many just before this are the same. */
    uint64_t (*repeats)(const rf_column *column, uint64_t row);
} rf_column_ops;

/* Where rows have their channels, if they are taken for images. Any axes before those of one image
 * stack several. */
typedef enum rf_channel_axis {
    RF_NO_CHANNEL_AXIS,
    RF_CHANNELS_LAST,
    RF_CHANNELS_FIRST,
} rf_channel_axis;

struct rf_column {
    const rf_column_ops *ops;
    rf_refs refs;
    rf_dtype dtype;
    uint32_t ndim;
    uint64_t shape[RF_MAX_RANK - 1]; /* of one row */
    uint64_t rows;
    uint64_t row_bytes; /* of a variable column: an rf_value for each element */
    bool is_variable;   /* each element is a string, bytes or a list of numbers, or null */
    bool is_image; /* by its shape, unless it has been declared. It is delivered channels first */
    rf_channel_axis channel_axis;
    bool is_frames;       /* images or video: too large to be cached without being asked */
    bool delivers_inline; /* `locate` gives its rows to the plan's sink, and leaves no units */
    bool has_repeats;     /* see rf_column_first_alike */
    /* Digests of the joints that its numbers are of, in any order and in theirs; 0 if not known. */
    uint64_t joint_set, joint_order;
    /* Of images that differ in size, and else none: see column/sizes.h. */
    const uint64_t *sizes;
    size_t size_count;
    bool takes_any_size; /* of the images that follow its own */

    bool is_costly;         /* its rows take more than a local read, so a cache would save work */
    uint64_t decoder_bytes; /* what a thread's decoder holds for it */
    /* Of video, and else 0: the frames from one key frame to the next, as far as opening has shown,
     * and the scratch in which one is made RGB. */
    uint64_t key_interval, rgb_bytes;
    uint64_t cached_bytes; /* what a row is expected to take in the frame cache; 0: its own size */
    /* What the largest unit is expected to need, input and scratch together. The budget sets this
     * much aside. A unit that needs more still runs if the budget has it. */
    uint64_t unit_bytes;
    /* Of transformed images; else 0. The row's shape and type are those of the result. */
    uint64_t transform_scratch_bytes; /* what the sink needs */
    bool is_channels_last;
};

static inline bool rf_dtype_is_text(rf_dtype dtype)
{
    return dtype == RF_STRING || dtype == RF_BYTES;
}

/* Sets all but unit_bytes, with one reference. `shape` begins with the number of rows. */
void rf_column_init(rf_column *column, const rf_column_ops *ops, rf_dtype dtype,
                    const uint64_t *shape, uint32_t rank);
/* Sets all, with the rows and the costs of `like`. */
void rf_column_init_like(rf_column *column, const rf_column_ops *ops, const rf_column *like);
/* Turns a column of single numbers into one of lists of them, of any length. */
void rf_column_make_ragged(rf_column *column);
/* For decoded frames: rows of (H, W, C) are images whatever their sides. */
static inline void rf_column_declare_image(rf_column *column)
{
    column->is_image = column->ndim == 3;
}

rf_column *rf_column_retain(rf_column *column);
void rf_column_release(rf_column *column);

/* The first of the rows that a view has made of one stored row. Asking for that in place of any of
 * them has it decoded and cached once. */
uint64_t rf_column_first_alike(const rf_column *column, uint64_t row);

typedef struct rf_image_shape {
    uint64_t count, height, width, channels;
} rf_image_shape;

/* Of a column with at least two axes. */
rf_image_shape rf_column_image_shape(const rf_column *column);
/* Whether its rows have channels, and sides that points or matrices seldom have. */
bool rf_column_resembles_images(const rf_column *column);

static inline bool rf_column_could_be_plain_image(const rf_column *column)
{
    return column->ndim == 3 && column->channel_axis == RF_CHANNELS_LAST && column->shape[2] <= 3;
}

/* Whether each row is one image of (H, W, 1 or 3), as encoders take it. */
static inline bool rf_column_is_plain_image(const rf_column *column)
{
    return column->is_image && rf_column_could_be_plain_image(column);
}

static inline bool rf_column_has_frames(const rf_column *column)
{
    return column->is_frames || column->is_image;
}

static inline uint64_t rf_column_cached_bytes(const rf_column *column)
{
    return column->cached_bytes ? column->cached_bytes : column->row_bytes;
}

/* A video may have twice the colour that is expected, and longer lines. */
static inline uint64_t rf_column_most_cached_bytes(const rf_column *column)
{
    return rf_mul(rf_column_cached_bytes(column), column->rgb_bytes ? 2 : 1);
}

/* A shuffle would otherwise inflate thousands of small rows to deliver one. Frames are too large to
 * be cached without being asked. */
bool rf_column_is_small(const rf_column *column, uint64_t small_bytes);
bool rf_column_is_one_number(const rf_column *column);
bool rf_column_same_rows(const rf_column *a, const rf_column *b);

/* Adds a range to the unit that the next rf_plan_unit adds. Both count against the index's
 * allowance, and so may give RF_AGAIN. */
rf_status rf_plan_range(rf_plan *plan, rf_range range, rf_error *err);
rf_status rf_plan_unit(rf_plan *plan, rf_unit unit, rf_error *err);
/* Adds a range over bytes that the index has pinned. */
rf_status rf_plan_pinned(rf_plan *plan, const uint8_t *data, uint64_t size, uint64_t tag,
                         rf_error *err);
/* Has the small remote ranges come through the cache, where their neighbours will find them without
 * a request. Restartable. */
rf_status rf_plan_cache_remote(rf_plan *plan, rf_error *err);

void rf_plan_clear(rf_plan *plan);

static inline rf_status rf_unit_decode(const rf_decode *work, rf_error *err)
{
    const rf_unit *unit = work->unit;
    *work->blame = unit->rows.ids[0];
    return (unit->outer ? unit->outer : unit->column)->ops->decode(work, err);
}

/* Calls the column's `identify`, and adds the form of its rows. RF_ABSENT if it has none. */
rf_status rf_column_identify(const rf_column *column, uint64_t row, rf_plan *plan,
                             rf_digest *digest, rf_error *err);

/* With a row's number in the unit's column, this stands for the row after the fixed steps of its
 * pipeline: in any run, and through any view. As `identify`. */
rf_status rf_unit_identify(const rf_unit *unit, rf_plan *plan, rf_digest *out, rf_error *err);

#endif
