/* A fragment's deleted rows, from an Arrow IPC file or a Roaring bitmap. Debian's CRoaring cannot
 * be given untrusted bytes, and Arrow has no C reader there. */
#include <stdlib.h>

#include "format/lance/table.h"
#include "format/wire/flatbuffers.h"
#include "os/path.h"

typedef RF_VEC(uint32_t) row_list;

typedef struct collector {
    row_list rows;
    uint64_t most;
    rf_plan *plan;
    rf_error *err;
} collector;

static rf_status damaged(const collector *c)
{
    return rf_lance_damaged(c->err, "the list of deleted rows");
}

/* Makes space for `count` more, and says where. */
static rf_status extend(collector *c, uint64_t count, uint32_t **added)
{
    if (count > c->most - c->rows.count)
        return damaged(c);
    /* The list will be cached, so it must fit the allowance before it is made. */
    uint64_t bytes = (c->rows.count + count) * sizeof(uint32_t);
    RF_TRY(rf_index_charge(c->plan->index, bytes));
    rf_index_refund(c->plan->index, bytes);
    if (!RF_VEC_APPEND(c->rows, NULL, count + 1))
        return rf_no_memory(c->err);
    c->rows.count--;
    *added = c->rows.items + c->rows.count - count;
    return RF_OK;
}

static rf_status read_container(collector *c, rf_cursor *file, uint32_t high, uint32_t count,
                                bool has_runs)
{
    uint32_t *out, done = 0;
    RF_TRY(extend(c, count, &out));
    if (has_runs) {
        for (unsigned runs = rf_take_u16(file); runs; runs--) {
            uint32_t low = rf_take_u16(file), last = low + rf_take_u16(file);
            while (low <= last && done < count)
                out[done++] = high | low++;
        }
    } else if (count <= 4096) {
        while (done < count)
            out[done++] = high | rf_take_u16(file);
    } else {
        const uint8_t *bits = rf_take(file, 8192);
        for (uint32_t low = 0; bits && low < 65536 && done < count; low++)
            if (bits[low / 8] >> low % 8 & 1)
                out[done++] = high | low;
    }
    return done == count && !file->failed ? RF_OK : damaged(c);
}

static rf_status read_roaring(collector *c, rf_cursor file)
{
    uint32_t cookie = rf_take_u32(&file);
    bool may_run = (cookie & 0xffff) == 12347;
    uint64_t containers = may_run ? (cookie >> 16) + 1 : rf_take_u32(&file);
    const uint8_t *runs = may_run ? rf_take(&file, rf_ceil_div(containers, 8)) : NULL;
    rf_cursor headers = rf_take_cursor(&file, 4 * containers);
    rf_take(&file, !may_run || containers >= 4 ? 4 * containers : 0); /* their offsets */
    if (file.failed || (!may_run && cookie != 12346))
        return damaged(c);
    for (size_t i = 0; i < containers; i++) {
        uint32_t high = (uint32_t)rf_take_u16(&headers) << 16, count = rf_take_u16(&headers) + 1u;
        RF_TRY(read_container(c, &file, high, count, runs && runs[i / 8] >> i % 8 & 1));
    }
    return RF_OK;
}

static rf_status read_batch(collector *c, rf_cursor file, uint64_t start, uint64_t body)
{
    uint64_t message =
        rf_fb_follow(file, start + (rf_fb_number(file, start, 4) == UINT32_MAX ? 8 : 4));
    uint64_t batch = rf_fb_follow(file, rf_fb_field(file, message, 2));
    uint64_t count = rf_fb_number(file, rf_fb_field(file, batch, 0), 8);
    uint64_t buffers = rf_fb_follow(file, rf_fb_field(file, batch, 2)),
             values_at = buffers + 4 + 16;
    rf_cursor values = file;
    rf_take(&values, rf_add(body, rf_fb_number(file, values_at, 8)));
    values = rf_take_cursor(&values, rf_fb_number(file, values_at + 8, 8));
    if (rf_fb_number(file, buffers, 4) != 2)
        return damaged(c);
    uint32_t *out;
    RF_TRY(extend(c, count, &out));
    if (count && rf_fb_field(file, batch, 3) && rf_take_u64(&values) != UINT64_MAX)
        return rf_decompress_exact(c->plan->codecs, RF_ZSTD, (rf_bytes){values.at, values.left},
                                   (uint8_t *)out, 4 * count, c->err);
    for (size_t i = 0; i < count; i++)
        out[i] = rf_take_u32(&values);
    return values.failed ? damaged(c) : RF_OK;
}

static rf_status read_arrow(collector *c, rf_cursor file)
{
    if (file.left < 18 || memcmp(file.at + file.left - 6, "ARROW1", 6) != 0)
        return damaged(c);
    uint64_t footer =
        rf_fb_follow(file, rf_sub(file.left - 10, rf_fb_number(file, file.left - 10, 4)));
    uint64_t blocks = rf_fb_follow(file, rf_fb_field(file, footer, 3));
    for (uint64_t i = 0, at = blocks + 4; i < rf_fb_number(file, blocks, 4); i++, at += 24) {
        uint64_t start = rf_fb_number(file, at, 8);
        RF_TRY(read_batch(c, file, start, rf_add(start, rf_fb_number(file, at + 8, 4))));
    }
    return RF_OK;
}

static int by_value(const void *a, const void *b)
{
    uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;
    return (x > y) - (x < y);
}

static rf_status collect(collector *c, const rf_lance_fragment *fragment)
{
    const rf_source *source = fragment->deletions;
    rf_cursor file;
    RF_TRY(rf_index_probe(c->plan->index, source, c->err));
    RF_TRY(rf_index_get(c->plan->index, source, 0, source->size, &file, c->err));
    if (rf_path_has_suffix(source->path, ".bin"))
        RF_TRY(read_roaring(c, file));
    else
        RF_TRY(read_arrow(c, file));
    if (c->rows.count)
        qsort(c->rows.items, c->rows.count, sizeof *c->rows.items, by_value);
    for (size_t i = 0; i < c->rows.count; i++)
        if (c->rows.items[i] >=
            (i + 1 < c->rows.count ? c->rows.items[i + 1] : fragment->stored_rows))
            return damaged(c);
    return !fragment->deleted_rows || c->rows.count == fragment->deleted_rows ? RF_OK : damaged(c);
}

rf_status rf_lance_deleted_rows(rf_plan *plan, const rf_lance_fragment *fragment,
                                const uint32_t **rows, uint64_t *count, rf_error *err)
{
    rf_key key = {fragment->deletions->id, UINT64_MAX, 0};
    rf_cursor object;
    rf_status status = rf_index_find(plan->index, key, &object, err);
    if (status == RF_ABSENT) {
        collector c = {.most = fragment->stored_rows, .plan = plan, .err = err};
        status = collect(&c, fragment);
        if (status == RF_OK)
            status = rf_index_store(plan->index, key, c.rows.items, c.rows.count * sizeof **rows,
                                    &object, err);
        rf_free(c.rows.items);
    }
    if (status < 0)
        rf_error_name_file(err, fragment->deletions->path);
    RF_TRY(status);
    *rows = (const uint32_t *)object.at;
    *count = object.left / sizeof **rows;
    return RF_OK;
}
