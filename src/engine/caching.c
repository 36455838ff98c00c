#include "engine/caching.h"

static uint64_t stored_row_of(rf_row_name name)
{
    return name.id && name.unit ? rf_row(name.unit->rows, (size_t)(name.id - name.unit->rows.ids))
                                : name.row;
}

static bool is_due_on_disk(rf_caching *c, rf_row_name name)
{
    if (!c->writer || !rf_frame_store_accepts(c->writer->store))
        return false;
    /* A unit that is still being planned has no identity yet. A longer plan costs little. */
    if (!c->unit)
        return !name.id;
    return c->unit->has_identity && !rf_frame_store_has(c->writer->store, &c->on_disk,
                                                        c->unit->identity, stored_row_of(name));
}

static rf_candidate candidate_of(rf_caching *c, rf_row_name name, uint64_t bytes)
{
    rf_candidate candidate = {
        .key = RF_NO_KEY_IN_CACHE, .bytes = bytes, .goes_to_disk = is_due_on_disk(c, name)};
    if (name.id) {
        candidate.key = rf_caching_key(c, *name.id);
        candidate.used = c->times;
        return candidate;
    }
    uint64_t id;
    if (rf_rows_find_id(name.unit->rows, name.row, &id))
        candidate.key = rf_caching_key(c, id);
    return candidate;
}

bool rf_caching_would_take(rf_caching *c, rf_row_name name)
{
    return c->is_on &&
           rf_frame_cache_would_take(c->cache, candidate_of(c, name, c->expected_bytes));
}

rf_cached_row *rf_caching_reserve(rf_caching *c, rf_row_name name, uint64_t bytes)
{
    if (!c->is_on || (!c->unit && !c->is_forced)) /* a row that goes inline is cheap */
        return NULL;
    rf_candidate candidate = candidate_of(c, name, bytes);
    candidate.goes_to_disk = candidate.goes_to_disk && rf_frame_writer_has_space(c->writer);
    rf_cached_row *row = rf_frame_cache_reserve(c->cache, candidate);
    if (!row)
        return NULL;
    row->identity = c->unit ? c->unit->identity : (rf_digest){0};
    row->stored_row = stored_row_of(name);
    rf_list_append(&c->fresh, &row->link);
    return row;
}

static rf_cached_row *next_fresh(rf_caching *c)
{
    return RF_OUTER(rf_list_shift(&c->fresh), rf_cached_row, link);
}

void rf_caching_commit(rf_caching *c)
{
    for (rf_cached_row *row; (row = next_fresh(c));) {
        rf_frame_cache_add(c->cache, row);
        if (row->goes_to_disk)
            rf_frame_writer_add(c->writer, row);
        else
            rf_frame_cache_unpin(c->cache, row);
    }
}

void rf_caching_abort(rf_caching *c)
{
    for (rf_cached_row *row; (row = next_fresh(c));)
        rf_frame_cache_unpin(c->cache, row);
}
