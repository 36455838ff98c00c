/* What a chunk that is not there means. */
#include <inttypes.h>
#include <libavutil/avstring.h>

#include "base/number.h"
#include "column/chunked_internal.h"
#include "column/missing.h"

/* With no listing to go by, a quick search looks at this many chunks however long it takes, and
 * then until its time is up. */
#define LEAST_LOOKS 4096
#define QUICK_NS ((uint64_t)250000000)
#define BANDS_AT_ONCE 512
/* Anything smaller is more likely points, or a table, than pixels. */
#define LEAST_SIDE 8

static bool holds_colour_frames(const rf_chunked *array, const char *name)
{
    const rf_column *column = &array->column;
    if (column->ndim < 3 || av_stristr(name, "mask") || av_stristr(name, "seg") ||
        av_stristr(name, "depth"))
        return false;
    const uint64_t *shape = column->shape + column->ndim - 3;
    bool is_bytes = column->dtype == RF_UINT8;
    /* Where files get lost in copying, any size counts. */
    if (is_bytes && shape[2] == 3 && array->store->omits_fill)
        return true;
    bool is_last = shape[2] == 3 || (is_bytes && shape[2] == 4);
    return (is_bytes || rf_dtype_is_float(column->dtype)) && shape[1] >= LEAST_SIDE &&
           (is_last ? shape[0] >= LEAST_SIDE : shape[0] == 3 && shape[2] >= LEAST_SIDE);
}

void rf_chunked_set_missing(rf_column *column, const char *name, rf_missing_rule rule)
{
    if (column->ops->locate != rf_chunked_locate)
        return;
    bool refuses = rule == RF_MISSING_BY_KIND && holds_colour_frames((rf_chunked *)column, name);
    ((rf_chunked *)column)->missing = refuses ? RF_MISSING_IS_ERROR : rule;
}

rf_status rf_chunked_judge_missing(const rf_chunked *array, const uint64_t *cell,
                                   const rf_chunk *chunk, rf_error *err)
{
    if (array->missing == RF_MISSING_IS_FILL ||
        (array->missing == RF_MISSING_BY_KIND && !chunk->may_be_elsewhere))
        return RF_OK;
    rf_text name = {0};
    for (uint32_t d = 0; d < array->spec.rank; d++)
        rf_text_add(&name, "%s%" PRIu64, d ? "." : "", cell[d]);
    return rf_fail(err, RF_ERR_NOT_FOUND,
                   "chunk %s is missing%s; if it was left out for holding only the fill value, "
                   "open the dataset with layout={\"missing_chunks\": \"fill\"}",
                   name.chars,
                   chunk->may_be_elsewhere ? " from the Hub's cache, which may not have all files"
                                           : "");
}

typedef struct rf_surveyed_store {
    const rf_chunk_store *store;
    rf_chunk_survey result;
} surveyed_store;

static rf_status survey_once(const rf_chunk_store *store, rf_missing_search *search,
                             rf_chunk_survey *out, rf_error *err)
{
    for (size_t i = search->surveyed.count; i--;) {
        *out = search->surveyed.items[i].result;
        if (search->surveyed.items[i].store == store)
            return RF_OK;
    }
    RF_TRY(store->survey(store, search->plan->index->io, out, err));
    surveyed_store surveyed = {store, *out};
    return RF_VEC_APPEND(search->surveyed, &surveyed, 1) ? RF_OK : rf_no_memory(err);
}

typedef struct looking {
    const rf_chunked *array;
    rf_missing_search *search;
    uint64_t first_band, failed_band;
    bool is_missing[BANDS_AT_ONCE];
} looking;

static rf_status look_at_band(void *user, size_t step, rf_error *err)
{
    looking *l = user;
    const rf_chunked *array = l->array;
    uint64_t cell[RF_MAX_RANK] = {l->failed_band = l->first_band + step};
    bool missed = false;
    for (uint64_t i = 0; i < array->band_chunks; i++, rf_next_cell(&array->spec, cell)) {
        rf_chunk chunk;
        rf_status status = array->store->find(array->store, l->search->plan->index, cell,
                                              &(rf_chunk_memo){0}, &chunk, err);
        /* Damage is for whoever reads the rows to hear of. */
        if (!rf_is_lasting_fault(status))
            RF_TRY(rf_note_miss(status, &missed));
        if (status != RF_OK || chunk.source)
            continue;
        if (!l->search->found)
            return rf_chunked_judge_missing(array, cell, &chunk, err);
        l->is_missing[step] = true;
    }
    return missed ? RF_AGAIN : RF_OK;
}

static bool is_out_of_time(rf_missing_search *search)
{
    if (!search->deadline)
        search->deadline = rf_now_ns() + QUICK_NS;
    return !search->found && search->looked >= LEAST_LOOKS && rf_now_ns() > search->deadline;
}

rf_status rf_chunked_find_missing(const rf_column *column, uint64_t first, uint64_t end,
                                  uint64_t shift, rf_missing_search *search, rf_error *err)
{
    const rf_chunked *array = (const rf_chunked *)column;
    bool is_wanted = (array->missing == RF_MISSING_IS_ERROR) == !search->found;
    rf_chunk_survey survey = RF_CHUNKS_UNKNOWN;
    if (is_wanted && !search->found && array->store->survey)
        RF_TRY(survey_once(array->store, search, &survey, err));
    if (!search->found && survey != RF_CHUNKS_SOME_MISSING)
        is_wanted &= survey == RF_CHUNKS_UNKNOWN && !array->store->is_remote;
    uint64_t height = array->spec.chunk[0], bands = rf_ceil_div(end, height);
    bool is_usual = array->store->omits_fill || array->missing == RF_MISSING_IS_FILL;
    for (uint64_t band = first / height; is_wanted && band < bands; band += BANDS_AT_ONCE) {
        if (survey == RF_CHUNKS_UNKNOWN && is_out_of_time(search))
            return RF_TIMEOUT;
        looking l = {.array = array, .search = search, .first_band = band};
        size_t count = rf_min(bands - band, BANDS_AT_ONCE);
        rf_status status = rf_index_run(search->plan->index, look_at_band, &l, count, err);
        search->row = rf_max(l.failed_band * height, first) + shift;
        search->looked += count * array->band_chunks;
        RF_TRY(status);
        for (size_t i = 0; i < count; i++)
            if (l.is_missing[i] && search->found)
                RF_TRY(search->found(search->user, rf_max((band + i) * height, first) + shift,
                                     rf_min((band + i + 1) * height, end) + shift, is_usual, err));
    }
    return RF_OK;
}
