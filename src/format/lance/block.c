/* Caches decoded blocks, and follows their levels from rows to values. */
#include "format/lance/block.h"

enum {
    VALID_ITEM = 1,
    VALID_LIST = 2,
    NULLABLE_ITEM = 3,
    NULLABLE_LIST = 4,
    EMPTYABLE_LIST = 5,
    NULLABLE_EMPTYABLE_LIST = 6,
};

static rf_status damaged(const rf_lance_walk *w)
{
    return rf_lance_damaged(w->r->err, "a page's structure");
}

/* The layers come innermost first. A struct's counts as an item's. */
rf_status rf_lance_walk_begin(rf_lance_walk *w, rf_cursor layers)
{
    uint8_t depth = (uint8_t)w->r->leaf->lists;
    w->meanings[0] = (rf_lance_meaning){depth, false};
    w->meaning_count = 1;
    while (layers.left) {
        uint64_t layer = rf_take_varint(&layers);
        bool is_list = layer != VALID_ITEM && layer != NULLABLE_ITEM;
        if (!layer || layer > NULLABLE_EMPTYABLE_LIST || (is_list && !depth) ||
            w->meaning_count + 2 > RF_LANCE_MAX_MEANINGS)
            return damaged(w);
        depth = (uint8_t)(depth - is_list);
        if (layer == NULLABLE_ITEM || layer == NULLABLE_LIST || layer == NULLABLE_EMPTYABLE_LIST)
            w->meanings[w->meaning_count++] = (rf_lance_meaning){depth, true};
        if (layer == EMPTYABLE_LIST || layer == NULLABLE_EMPTYABLE_LIST)
            w->meanings[w->meaning_count++] = (rf_lance_meaning){depth, false};
    }
    return depth ? damaged(w) : RF_OK;
}

static uint32_t level_at(const uint8_t *levels, uint64_t i)
{
    return levels ? levels[2 * i] | (uint32_t)levels[2 * i + 1] << 8 : 0;
}

/* Checks all that a walk relies on. Counts the starts, and lists them if `out` is set. */
static rf_status find_starts(const rf_lance_walk *w, rf_lance_block *block, rf_lance_start *out)
{
    uint32_t lists = w->r->leaf->lists, values = 0;
    block->start_count = 0;
    if (!block->repetitions && !block->definitions && !lists)
        return RF_OK;
    if (block->levels > UINT32_MAX || (lists && block->levels && !block->repetitions))
        return damaged(w);
    for (uint32_t i = 0; i < block->levels; i++) {
        uint32_t repetition = level_at(block->repetitions, i);
        uint32_t definition = level_at(block->definitions, i);
        if (repetition > lists || definition >= w->meaning_count)
            return damaged(w);
        if (lists && repetition == lists && out)
            out[block->start_count] = (rf_lance_start){i, values};
        block->start_count += lists && repetition == lists;
        values += w->meanings[definition].depth == lists;
    }
    return block->is_constant || values == block->values.count ? RF_OK : damaged(w);
}

static void *copy_to(uint8_t **at, const void *data, uint64_t bytes)
{
    if (!data)
        return NULL;
    void *copy = memcpy(*at, data, bytes);
    *at += rf_round_up(bytes, 8);
    return copy;
}

static uint64_t data_bytes(const rf_lance_values *values)
{
    return values->offsets ? values->offsets[values->count] : values->count * values->width;
}

/* Copies the block and all that it points to. It leaves the memory of the original alone. */
static rf_status store(rf_lance_walk *w, rf_key key, rf_lance_block *block, bool has_levels,
                       const rf_lance_block **out)
{
    if (has_levels)
        RF_TRY(find_starts(w, block, NULL));
    const rf_lance_values *values = &block->values;
    uint64_t level_bytes = rf_round_up(2 * block->levels, 8);
    uint64_t size =
        sizeof *block + block->start_count * sizeof(rf_lance_start) +
        (block->repetitions ? level_bytes : 0) + (block->definitions ? level_bytes : 0) +
        (values->offsets ? 8 * (values->count + 1) : 0) +
        (values->nulls ? rf_round_up(values->count, 8) : 0) + rf_round_up(data_bytes(values), 8);
    uint8_t *at;
    RF_TRY(rf_index_create(w->r->plan->index, key, size, &at, w->r->err));
    rf_lance_block *copy = copy_to(&at, block, sizeof *block);
    copy->repetitions = copy_to(&at, block->repetitions, 2 * block->levels);
    copy->definitions = copy_to(&at, block->definitions, 2 * block->levels);
    copy->values.offsets = copy_to(&at, values->offsets, 8 * (values->count + 1));
    copy->values.nulls = copy_to(&at, values->nulls, values->count);
    copy->values.data =
        copy_to(&at, values->data ? (const void *)values->data : "", data_bytes(values));
    copy->starts = (rf_lance_start *)at;
    if (copy->start_count)
        (void)find_starts(w, copy, (rf_lance_start *)at);
    rf_index_publish(w->r->plan->index);
    *out = copy;
    return RF_OK;
}

rf_status rf_lance_get_block(rf_lance_walk *w, rf_lance_object kind, uint64_t part,
                             rf_lance_block_fn *make, const void *user, const rf_lance_block **out)
{
    rf_lance_reader *r = w->r;
    rf_key key = rf_lance_key(r, kind, w->page->column, w->page->number, part);
    rf_cursor found;
    rf_status status = rf_index_find(r->plan->index, key, &found, r->err);
    if (status == RF_OK)
        *out = (const rf_lance_block *)found.at;
    if (status != RF_ABSENT)
        return status;
    rf_lance_block block = {0};
    status = make(w, user, &block);
    if (status == RF_OK)
        status = store(w, key, &block, kind == RF_LANCE_BLOCK, out);
    rf_lance_free_all(r);
    return status;
}

static rf_status add_values(rf_lance_walk *w, const rf_lance_block *block, uint64_t first,
                            uint64_t count)
{
    rf_lance_reader *r = w->r;
    const rf_lance_values *values = &block->values;
    uint64_t width = r->leaf->item_bytes;
    if (block->is_constant && !values->count)
        return rf_lance_add_nulls(r, count, width);
    if (!r->descriptor && !w->dictionary && values->width != width)
        return damaged(w);
    if (block->is_constant && width)
        return rf_lance_add_pinned(r, values->data, width,
                                   rf_excerpt_tag(RF_EXCERPT_REPEATED, count));
    if (!block->is_constant && !rf_within(first, count, values->count))
        return damaged(w);
    if (width && !values->nulls)
        return rf_lance_add_pinned(r, values->data + first * width, count * width,
                                   RF_EXCERPT_PLAIN);
    for (uint64_t i = first; i < first + count; i++) {
        const rf_lance_values *from = w->dictionary ? &w->dictionary->values : values;
        uint64_t at = block->is_constant ? 0 : i;
        if (w->dictionary) {
            rf_cursor index = rf_cursor_over(values->data + at * values->width, values->width);
            at = rf_take_le(&index, values->width);
        }
        if (at >= from->count)
            return damaged(w);
        if (from->nulls && from->nulls[at])
            RF_TRY(rf_lance_add_nulls(r, 1, width));
        else if (from->offsets)
            RF_TRY(rf_lance_add_pinned(r, from->data + from->offsets[at],
                                       from->offsets[at + 1] - from->offsets[at],
                                       RF_EXCERPT_PLAIN));
        else
            RF_TRY(rf_lance_add_pinned(r, from->data + at * from->width, from->width,
                                       RF_EXCERPT_PLAIN));
    }
    return RF_OK;
}

static rf_status close_lists(rf_lance_walk *w, uint32_t keep)
{
    while (w->open > keep) {
        w->open--;
        RF_TRY(rf_lance_note_list(w->r, w->open, w->lengths[w->open]));
    }
    return RF_OK;
}

/* A repetition level says how many of the innermost lists begin anew. */
static rf_status step_lists(rf_lance_walk *w, uint32_t repetition, rf_lance_meaning meaning)
{
    uint32_t lists = w->r->leaf->lists, continuing = lists - repetition;
    if (continuing > w->open || continuing > meaning.depth)
        return damaged(w);
    RF_TRY(close_lists(w, continuing));
    if (continuing)
        w->lengths[continuing - 1] = rf_add(w->lengths[continuing - 1], 1);
    for (; w->open < lists && w->open <= meaning.depth; w->open++)
        w->lengths[w->open] = w->open < meaning.depth ? 1 : meaning.is_null ? RF_NULL_LIST : 0;
    return RF_OK;
}

static rf_status walk_levels(rf_lance_walk *w, const rf_lance_block *block, rf_lance_start from,
                             uint64_t end)
{
    uint32_t lists = w->r->leaf->lists;
    uint64_t value = from.value, waiting = 0; /* values are added in runs */
    for (uint64_t i = from.level; i < end; i++) {
        rf_lance_meaning meaning = w->meanings[level_at(block->definitions, i)];
        if (lists)
            RF_TRY(step_lists(w, level_at(block->repetitions, i), meaning));
        if (meaning.depth < lists)
            continue;
        if (!meaning.is_null) {
            waiting++;
            continue;
        }
        if (waiting)
            RF_TRY(add_values(w, block, value, waiting));
        RF_TRY(rf_lance_add_nulls(w->r, 1, w->r->leaf->item_bytes));
        value += waiting + 1;
        waiting = 0;
    }
    return waiting ? add_values(w, block, value, waiting) : RF_OK;
}

rf_status rf_lance_walk_rows(rf_lance_walk *w, const rf_lance_block *block, uint64_t first,
                             uint64_t count)
{
    if (w->r->leaf->lists) {
        if (!count || !rf_within(first, count, block->start_count))
            return damaged(w);
        uint64_t next = first + count;
        return walk_levels(w, block, block->starts[first],
                           next < block->start_count ? block->starts[next].level : block->levels);
    }
    if (!block->definitions)
        return add_values(w, block, first, count);
    if (!rf_within(first, count, block->levels))
        return damaged(w);
    return walk_levels(w, block, (rf_lance_start){(uint32_t)first, (uint32_t)first}, first + count);
}

rf_status rf_lance_walk_rest(rf_lance_walk *w, const rf_lance_block *block)
{
    return walk_levels(w, block, (rf_lance_start){0, 0},
                       block->start_count ? block->starts[0].level : block->levels);
}

rf_status rf_lance_walk_end(rf_lance_walk *w)
{
    return close_lists(w, 0);
}
