/* Rows into pages, and pages into row groups. A page begins with a row. */
#include "format/parquet/write.h"

#include <unistd.h>
#include <zstd.h>

#include "base/number.h"
#include "format/parquet/parquet.h"
#include "format/wire/thrift_write.h"
#include "os/files.h"

#define PAGE_BYTES RF_KIB(64)
#define GROUP_BYTES RF_MIB(4)
/* A row group ends only with an episode, which may be far larger. */
#define HELD_BYTES RF_MIB(8)
#define ZSTD_LEVEL 1

rf_status rf_parquet_writer_open(rf_parquet_writer *w, const char *path, rf_error *err)
{
    RF_TRY(rf_make_folder(rf_path_parent(path).chars, err));
    RF_TRY(rf_out_open(&w->out, path, err));
    rf_out_write(&w->out, RF_PARQUET_MAGIC, 4);
    return RF_OK;
}

rf_status rf_parquet_declare(rf_parquet_writer *w, const char *name, rf_dtype dtype,
                             const uint64_t *shape, uint32_t ndim, size_t *out, rf_error *err)
{
    rf_parquet_leaf_writer *leaf = RF_VEC_PUSH(w->leaves);
    if (!leaf)
        return rf_no_memory(err);
    *leaf = (rf_parquet_leaf_writer){.name = rf_strdup(name), .dtype = dtype, .ndim = ndim};
    for (uint32_t d = 0; d < ndim; d++)
        leaf->shape[d] = shape[d];
    if (out)
        *out = w->leaves.count - 1;
    return leaf->name ? RF_OK : rf_no_memory(err);
}

rf_status rf_parquet_declare_images(rf_parquet_writer *w, const char *name, size_t *out,
                                    rf_error *err)
{
    RF_TRY(rf_parquet_declare(w, name, RF_BYTES, NULL, 0, out, err));
    RF_TRY(rf_parquet_declare(w, name, RF_STRING, NULL, 0, NULL, err));
    w->leaves.items[*out].role = RF_PARQUET_IMAGE_BYTES;
    w->leaves.items[*out + 1].role = RF_PARQUET_IMAGE_PATH;
    return RF_OK;
}

/* No level takes more than a byte. */
static void add_run(rf_pb *levels, uint32_t level, uint64_t length)
{
    rf_pb_varint(levels, length << 1);
    rf_pb_raw(levels, &(uint8_t){(uint8_t)level}, 1);
}

static void add_repeats(rf_parquet_leaf_writer *leaf, uint32_t level, uint64_t count)
{
    if (leaf->run_length && level != leaf->run_level) {
        add_run(&leaf->repeats, leaf->run_level, leaf->run_length);
        leaf->run_length = 0;
    }
    leaf->run_level = level;
    leaf->run_length += count;
}

static void add_levels(rf_pb *body, const rf_pb *levels)
{
    rf_pb_raw(body, &(uint32_t){(uint32_t)levels->bytes.count}, sizeof(uint32_t));
    rf_pb_raw(body, levels->bytes.items, levels->bytes.count);
    body->failed |= levels->failed;
}

static void pack_bits(rf_pb *values)
{
    uint8_t *bytes = values->bytes.items;
    for (size_t i = 0; i < values->bytes.count; i++)
        bytes[i / 8] = (uint8_t)((i % 8 ? bytes[i / 8] : 0) | (bytes[i] != 0) << i % 8);
    values->bytes.count = rf_ceil_div(values->bytes.count, 8);
}

static void make_body(rf_parquet_leaf_writer *leaf, rf_pb *body)
{
    rf_pb defined = {0};
    if (leaf->ndim) {
        add_run(&leaf->repeats, leaf->run_level, leaf->run_length);
        add_levels(body, &leaf->repeats);
    }
    add_run(&defined, 1 + 2 * leaf->ndim + (leaf->role == RF_PARQUET_IMAGE_BYTES), leaf->items);
    add_levels(body, &defined);
    rf_free(defined.bytes.items);
    if (leaf->dtype == RF_BOOL)
        pack_bits(&leaf->values);
    rf_pb_raw(body, leaf->values.bytes.items, leaf->values.bytes.count);
    body->failed |= leaf->values.failed;
}

static void pack_body(rf_pb *body)
{
    size_t most = ZSTD_compressBound(body->bytes.count);
    uint8_t *packed = rf_malloc(most);
    size_t size =
        packed ? ZSTD_compress(packed, most, body->bytes.items, body->bytes.count, ZSTD_LEVEL) : 0;
    body->failed |= !packed || ZSTD_isError(size);
    body->bytes.count = 0;
    if (!body->failed)
        rf_pb_raw(body, packed, size);
    rf_free(packed);
}

static void add_page(rf_parquet_leaf_writer *leaf, const rf_pb *body, uint64_t unpacked_size)
{
    rf_thrift_writer head = {0};
    rf_thrift_put_i32(&head, 1, 0); /* a data page of version 1 */
    rf_thrift_put_i32(&head, 2, unpacked_size);
    rf_thrift_put_i32(&head, 3, body->bytes.count);
    rf_thrift_begin_struct(&head, 5);
    rf_thrift_put_i32(&head, 1, leaf->items);
    rf_thrift_put_i32(&head, 2, 0); /* plain values, and both kinds of levels in runs */
    rf_thrift_put_i32(&head, 3, 3);
    rf_thrift_put_i32(&head, 4, 3);
    rf_thrift_end_struct(&head);
    rf_thrift_end_struct(&head);
    rf_pb_raw(&leaf->pages, head.out.bytes.items, head.out.bytes.count);
    rf_pb_raw(&leaf->pages, body->bytes.items, body->bytes.count);
    leaf->pages.failed |= head.out.failed || body->failed;
    leaf->chunk.items += leaf->items;
    leaf->chunk.size += head.out.bytes.count + body->bytes.count;
    leaf->chunk.unpacked_size += head.out.bytes.count + unpacked_size;
    rf_free(head.out.bytes.items);
}

static rf_path spill_path(const rf_parquet_writer *w, const rf_parquet_leaf_writer *leaf)
{
    return rf_path_of("%s.%zu", w->out.path, (size_t)(leaf - w->leaves.items));
}

static rf_status end_page(const rf_parquet_writer *w, rf_parquet_leaf_writer *leaf, rf_error *err)
{
    rf_pb body = {0};
    if (!leaf->items)
        return RF_OK;
    make_body(leaf, &body);
    uint64_t unpacked_size = body.bytes.count;
    if (rf_parquet_leaf_is_packed(leaf))
        pack_body(&body);
    add_page(leaf, &body, unpacked_size);
    rf_free(body.bytes.items);
    leaf->repeats.bytes.count = leaf->values.bytes.count = 0;
    leaf->items = leaf->run_length = 0;
    if (leaf->pages.failed)
        return rf_no_memory(err);
    if (unpacked_size > INT32_MAX)
        return rf_fail(err, RF_ERR_UNSUPPORTED, "a row of '%s' is too large for Parquet",
                       leaf->name);
    if (leaf->pages.bytes.count < HELD_BYTES)
        return RF_OK;
    if (!leaf->spilled.path)
        RF_TRY(rf_out_open(&leaf->spilled, spill_path(w, leaf).chars, err));
    rf_out_write(&leaf->spilled, leaf->pages.bytes.items, leaf->pages.bytes.count);
    leaf->pages.bytes.count = 0;
    return rf_out_check(&leaf->spilled, err);
}

static void add_values(rf_parquet_leaf_writer *leaf, rf_values values, uint64_t first,
                       uint64_t count)
{
    size_t size = rf_dtype_size(leaf->dtype);
    bool is_widened = leaf->dtype >= RF_INT8 && leaf->dtype <= RF_UINT16;
    if (!rf_dtype_is_text(leaf->dtype) && !is_widened) {
        rf_pb_raw(&leaf->values, values.data + first * size, count * size);
        return;
    }
    for (uint64_t i = first; i < first + count; i++) {
        int32_t word = is_widened ? (int32_t)rf_number_at(leaf->dtype, values.data, i)
                                  : (int32_t)(values.offsets[i + 1] - values.offsets[i]);
        rf_pb_raw(&leaf->values, &word, sizeof word);
        if (!is_widened && word)
            rf_pb_raw(&leaf->values, values.data + values.offsets[i], (uint32_t)word);
    }
}

/* An item's level is the depth of the outermost list that it adds to, or 0 for a new row. */
static void add_row_repeats(rf_parquet_leaf_writer *leaf, const uint64_t *shape)
{
    uint32_t last = leaf->ndim - 1;
    for (uint64_t line = 0; line < rf_product(shape, last); line++) {
        uint32_t level = last;
        for (uint64_t rest = line; level && rest % shape[level - 1] == 0; level--)
            rest /= shape[level - 1];
        add_repeats(leaf, level, 1);
        if (shape[last] > 1)
            add_repeats(leaf, leaf->ndim, shape[last] - 1);
    }
}

static rf_status put_rows(rf_parquet_writer *w, rf_parquet_leaf_writer *leaf, const uint64_t *shape,
                          rf_values values, rf_error *err)
{
    uint64_t items = rf_product(shape, leaf->ndim);
    for (uint64_t row = 0; row < values.rows; row++) {
        if (leaf->ndim)
            add_row_repeats(leaf, shape);
        add_values(leaf, values, row * items, items);
        leaf->items += items;
        if (leaf->role == RF_PARQUET_IMAGE_BYTES)
            leaf[1].items++;
        if (leaf->values.bytes.count >= PAGE_BYTES)
            RF_TRY(end_page(w, leaf, err));
    }
    w->bytes += values.bytes;
    return RF_OK;
}

rf_status rf_parquet_put(rf_parquet_writer *w, size_t leaf, rf_values values, rf_error *err)
{
    return put_rows(w, &w->leaves.items[leaf], w->leaves.items[leaf].shape, values, err);
}

rf_status rf_parquet_put_list(rf_parquet_writer *w, size_t leaf, rf_values items, rf_error *err)
{
    uint64_t shape[RF_MAX_RANK - 1] = {items.rows};
    items.rows = 1;
    return put_rows(w, &w->leaves.items[leaf], shape, items, err);
}

static rf_status write_chunk(rf_parquet_writer *w, rf_parquet_leaf_writer *leaf, rf_error *err)
{
    RF_TRY(end_page(w, leaf, err));
    leaf->chunk.offset = w->out.size;
    if (leaf->spilled.path) {
        RF_TRY(rf_out_close(&leaf->spilled, err));
        rf_out_file(&w->out, spill_path(w, leaf).chars);
        unlink(spill_path(w, leaf).chars);
    }
    rf_out_write(&w->out, leaf->pages.bytes.items, leaf->pages.bytes.count);
    leaf->pages.bytes.count = 0;
    bool ok = RF_VEC_APPEND(w->chunks, &leaf->chunk, 1);
    leaf->chunk = (rf_parquet_chunk){0};
    return ok ? rf_out_check(&w->out, err) : rf_no_memory(err);
}

static rf_status end_group(rf_parquet_writer *w, rf_error *err)
{
    if (!w->rows)
        return RF_OK;
    for (size_t k = 0; k < w->leaves.count; k++)
        RF_TRY(write_chunk(w, &w->leaves.items[k], err));
    bool ok = RF_VEC_APPEND(w->group_rows, &w->rows, 1);
    w->rows = w->bytes = 0;
    return ok ? RF_OK : rf_no_memory(err);
}

rf_status rf_parquet_end_rows(rf_parquet_writer *w, uint64_t rows, rf_error *err)
{
    w->rows += rows;
    return w->bytes >= GROUP_BYTES ? end_group(w, err) : RF_OK;
}

rf_status rf_parquet_writer_finish(rf_parquet_writer *w, const char *key, const char *value,
                                   rf_error *err)
{
    rf_pb footer;
    RF_TRY(end_group(w, err));
    rf_parquet_write_footer(w, key, value, &footer);
    rf_out_write(&w->out, footer.bytes.items, footer.bytes.count);
    rf_out_number(&w->out, footer.bytes.count, 4);
    rf_out_write(&w->out, RF_PARQUET_MAGIC, 4);
    rf_free(footer.bytes.items);
    return footer.failed ? rf_no_memory(err) : rf_out_close(&w->out, err);
}

void rf_parquet_writer_free(rf_parquet_writer *w)
{
    for (size_t k = 0; k < w->leaves.count; k++) {
        rf_parquet_leaf_writer *leaf = &w->leaves.items[k];
        (void)rf_out_close(&leaf->spilled, NULL);
        rf_free(leaf->name);
        rf_free(leaf->repeats.bytes.items);
        rf_free(leaf->values.bytes.items);
        rf_free(leaf->pages.bytes.items);
    }
    (void)rf_out_close(&w->out, NULL);
    rf_free(w->leaves.items);
    rf_free(w->chunks.items);
    rf_free(w->group_rows.items);
    *w = (rf_parquet_writer){0};
}
