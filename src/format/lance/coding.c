/* Undoes a tree of CompressiveEncoding. */
#include <inttypes.h>

#include "codec/fastlanes.h"
#include "codec/fsst.h"
#include "codec/shuffle.h"
#include "format/lance/block.h"

typedef struct decoding {
    rf_lance_reader *r;
    rf_cursor message;
    rf_lance_buffers *buffers;
    rf_lance_values *out; /* its count is set */
} decoding;

static rf_status damaged(const decoding *d)
{
    return rf_lance_damaged(d->r->err, "a block of values");
}

static rf_cursor next_buffer(const decoding *d)
{
    rf_lance_buffers *buffers = d->buffers;
    return buffers->next < buffers->count ? buffers->items[buffers->next++]
                                          : (rf_cursor){.failed = true};
}

static rf_status decode_inner(const decoding *d, uint64_t field, uint64_t count,
                              rf_lance_values *out)
{
    return rf_lance_decode_values(d->r, rf_pb_child(d->message, field), d->buffers, count, out);
}

static uint64_t flat_bits(rf_cursor coding)
{
    return rf_pb_number(rf_pb_child(coding, RF_CODING_FLAT), 1);
}

static rf_status decode_flat(const decoding *d)
{
    rf_cursor bytes = next_buffer(d);
    uint64_t bits = rf_pb_number(d->message, 1), count = d->out->count;
    const uint8_t *data = rf_take(&bytes, rf_ceil_div(rf_mul(bits, count), 8));
    if (bytes.failed || (bits != 1 && (!bits || bits % 8)))
        return damaged(d);
    d->out->width = rf_ceil_div(bits, 8);
    d->out->data = data;
    if (bits != 1)
        return RF_OK;
    uint8_t *bools;
    RF_TRY(rf_lance_allocate(d->r, count, &bools));
    for (uint64_t i = 0; i < count; i++)
        bools[i] = rf_bit(data, i);
    d->out->data = bools;
    return RF_OK;
}

static rf_status decode_variable(const decoding *d)
{
    rf_cursor whole = next_buffer(d), c = whole;
    uint64_t width = flat_bits(rf_pb_child(d->message, 1)) / 8, count = d->out->count, base = 0;
    if (width != 4 && width != 8)
        return damaged(d);
    if (d->buffers->form == RF_FORM_BLOCK && rf_take(&c, width))
        base = rf_take_le(&c, width);
    if (c.left / width <= count)
        return damaged(d);
    uint64_t *offsets, start = 0;
    RF_TRY(rf_lance_allocate(d->r, 8 * (count + 1), &offsets));
    for (uint64_t i = 0; i <= count; i++) {
        uint64_t at = rf_add(base, rf_take_le(&c, width));
        start = i ? start : at;
        if (at > whole.left || (i && at < start + offsets[i - 1]))
            return damaged(d);
        offsets[i] = at - start;
    }
    d->out->data = whole.at + start;
    d->out->offsets = offsets;
    return RF_OK;
}

static rf_status decode_packed(const decoding *d, bool is_inline)
{
    rf_cursor c = next_buffer(d);
    uint64_t width = rf_pb_number(d->message, 1) / 8, count = d->out->count;
    if (!rf_is_power_of_two(width) || width > 8)
        return damaged(d);
    uint8_t *data;
    RF_TRY(rf_lance_allocate(d->r, rf_mul(rf_round_up(count, RF_LANES_GROUP), width), &data));
    for (uint64_t done = 0; done < count; done += RF_LANES_GROUP) {
        uint64_t bits = is_inline ? rf_take_le(&c, width) : flat_bits(rf_pb_child(d->message, 3));
        uint64_t rest = (count - done) * width;
        if (!is_inline && c.at && count - done < RF_LANES_GROUP && c.left == rest) {
            memcpy(data + done * width, c.at, rest);
            break;
        }
        const uint8_t *group = rf_take(&c, rf_mul(bits, RF_LANES_GROUP / 8));
        if (c.failed || bits > 8 * width)
            return damaged(d);
        rf_fastlanes_unpack(data + done * width, group, width, bits);
    }
    d->out->width = width;
    d->out->data = data;
    return RF_OK;
}

static rf_status decode_fsst(const decoding *d)
{
    rf_lance_values coded;
    rf_fsst fsst;
    rf_cursor table = rf_pb_child(d->message, 1);
    RF_TRY(decode_inner(d, 2, d->out->count, &coded));
    RF_TRY(rf_fsst_open((rf_bytes){table.at, table.left}, &fsst, d->r->err));
    if (!coded.offsets)
        return damaged(d);
    uint8_t *data;
    uint64_t *offsets;
    RF_TRY(rf_lance_allocate(d->r, coded.offsets[coded.count] * RF_FSST_GROWTH, &data));
    RF_TRY(rf_lance_allocate(d->r, 8 * (coded.count + 1), &offsets));
    offsets[0] = 0;
    for (uint64_t i = 0; i < coded.count; i++) {
        size_t size;
        rf_bytes value = {coded.data + coded.offsets[i], coded.offsets[i + 1] - coded.offsets[i]};
        RF_TRY(rf_fsst_expand(&fsst, value, data + offsets[i], &size, d->r->err));
        offsets[i + 1] = offsets[i] + size;
    }
    d->out->data = data;
    d->out->offsets = offsets;
    return RF_OK;
}

static rf_status decode_runs(const decoding *d)
{
    rf_cursor values = next_buffer(d), lengths;
    if (d->buffers->form == RF_FORM_BLOCK) {
        lengths = values;
        values = rf_take_cursor(&lengths, rf_take_u64(&lengths));
    } else {
        lengths = next_buffer(d);
    }
    uint64_t width = flat_bits(rf_pb_child(d->message, 1)) / 8, count = d->out->count;
    uint64_t length_width = flat_bits(rf_pb_child(d->message, 2)) / 8;
    if (!width || !length_width)
        return damaged(d);
    uint8_t *data;
    RF_TRY(rf_lance_allocate(d->r, rf_mul(count, width), &data));
    for (uint64_t done = 0; done < count;) {
        const uint8_t *value = rf_take(&values, width);
        uint64_t end = rf_min(rf_add(done, rf_take_le(&lengths, length_width)), count);
        if (!value || lengths.failed)
            return damaged(d);
        for (; done < end; done++)
            memcpy(data + done * width, value, width);
    }
    d->out->width = width;
    d->out->data = data;
    return RF_OK;
}

static rf_status decode_split(const decoding *d)
{
    rf_lance_values *out = d->out;
    RF_TRY(decode_inner(d, 1, out->count, out));
    if (!out->width)
        return damaged(d);
    uint8_t *data;
    RF_TRY(rf_lance_allocate(d->r, out->count * out->width, &data));
    if (out->count)
        rf_unshuffle_bytes(data, out->data, out->count * out->width, out->width);
    out->data = data;
    return RF_OK;
}

uint64_t rf_lance_take_inflated_size(rf_compression scheme, rf_cursor *bytes)
{
    if (scheme == RF_LZ4_BLOCK)
        return rf_take_u32(bytes);
    /* Old files have a bare frame, whose magic number is too large to be a size. */
    rf_cursor rest = *bytes;
    uint64_t size = rf_take_u64(&rest);
    if ((uint32_t)size == 0xfd2fb528)
        return rf_zstd_size((rf_bytes){bytes->at, bytes->left});
    *bytes = rest;
    return rest.failed ? UINT64_MAX : size;
}

rf_status rf_lance_inflate(rf_lance_reader *r, rf_compression scheme, rf_cursor *bytes)
{
    uint64_t size = rf_lance_take_inflated_size(scheme, bytes);
    uint8_t *data;
    RF_TRY(rf_lance_allocate(r, size, &data));
    RF_TRY(rf_decompress_exact(r->plan->codecs, scheme, (rf_bytes){bytes->at, bytes->left}, data,
                               size, r->err));
    *bytes = rf_cursor_over(data, size);
    return RF_OK;
}

rf_status rf_lance_scheme(rf_cursor general, rf_compression *out, rf_error *err)
{
    uint64_t scheme = rf_pb_number(rf_pb_child(general, 1), 1);
    *out = scheme == 1 ? RF_LZ4_BLOCK : RF_ZSTD;
    if (scheme != 1 && scheme != 2)
        return rf_fail(err, RF_ERR_UNSUPPORTED, "compression %" PRIu64 " is not supported", scheme);
    return RF_OK;
}

static rf_status decode_general(const decoding *d)
{
    rf_compression scheme;
    RF_TRY(rf_lance_scheme(d->message, &scheme, d->r->err));
    if (d->buffers->next == d->buffers->count)
        return damaged(d);
    RF_TRY(rf_lance_inflate(d->r, scheme, &d->buffers->items[d->buffers->next]));
    return decode_inner(d, 3, d->out->count, d->out);
}

/* With no value, all are null. Writers use that for the items of fixed-size lists. */
static rf_status decode_constant(const decoding *d)
{
    rf_cursor value = rf_pb_child(d->message, 1);
    rf_dtype dtype = d->r->leaf->dtype;
    uint64_t width = value.failed ? rf_dtype_size(dtype) : value.left, count = d->out->count;
    if (!width)
        return damaged(d);
    uint8_t *data;
    RF_TRY(rf_lance_allocate(d->r, rf_mul(count, width), &data));
    d->out->width = width;
    d->out->data = data;
    if (value.failed && !rf_fill_nan(dtype, data, count * width))
        d->out->nulls = memset(data, 1, count * width);
    for (uint64_t i = 0; !value.failed && i < count; i++)
        memcpy(data + i * width, value.at, width);
    return RF_OK;
}

static rf_status decode_fixed_list(const decoding *d)
{
    rf_lance_values *out = d->out, items;
    uint64_t size = rf_pb_number(d->message, 1), count = rf_mul(out->count, size);
    const uint8_t *valid = NULL;
    if (rf_pb_number(d->message, 3)) {
        rf_cursor own = d->buffers->form == RF_FORM_ZIPPED ? (rf_cursor){0} : next_buffer(d);
        rf_cursor *from = d->buffers->form == RF_FORM_ZIPPED ? d->buffers->items : &own;
        valid = rf_take(from, rf_ceil_div(count, 8));
        if (from->failed)
            return damaged(d);
    }
    RF_TRY(decode_inner(d, 2, count, &items));
    if (!items.width || !size)
        return damaged(d);
    out->width = rf_mul(items.width, size);
    out->data = items.data;
    if (!count || (!valid && !items.nulls))
        return RF_OK;
    uint8_t *data, *nulls;
    RF_TRY(rf_lance_allocate(d->r, count * items.width, &data));
    RF_TRY(rf_lance_allocate(d->r, out->count, &nulls));
    out->data = memcpy(data, items.data, count * items.width);
    out->nulls = memset(nulls, 0, out->count);
    for (uint64_t i = 0; i < count; i++)
        if ((valid && !rf_bit(valid, i)) || (items.nulls && items.nulls[i]))
            nulls[i / size] |= !rf_fill_nan(d->r->leaf->dtype, data + i * items.width, items.width);
    return RF_OK;
}

static rf_status decode_case(const decoding *d, uint64_t kind)
{
    switch (kind) {
    case RF_CODING_FLAT:
        return decode_flat(d);
    case RF_CODING_VARIABLE:
        return decode_variable(d);
    case RF_CODING_PACKED_BITS:
    case RF_CODING_INLINE_BITS:
        return decode_packed(d, kind == RF_CODING_INLINE_BITS);
    case RF_CODING_CONSTANT:
        return decode_constant(d);
    case RF_CODING_FSST:
        return decode_fsst(d);
    case RF_CODING_RUNS:
        return decode_runs(d);
    case RF_CODING_SPLIT:
        return decode_split(d);
    case RF_CODING_GENERAL:
        return decode_general(d);
    case RF_CODING_FIXED_LIST:
        return decode_fixed_list(d);
    case RF_CODING_STRUCT:
        return decode_inner(d, 2, d->out->count, d->out);
    case 0:
        return damaged(d);
    default:
        return rf_fail(d->r->err, RF_ERR_UNSUPPORTED, "coding %" PRIu64 " is not supported", kind);
    }
}

rf_status rf_lance_decode_values(rf_lance_reader *r, rf_cursor coding, rf_lance_buffers *buffers,
                                 uint64_t count, rf_lance_values *out)
{
    decoding d = {.r = r, .buffers = buffers, .out = out};
    *out = (rf_lance_values){.count = count};
    if (++buffers->depth > RF_MAX_NESTING || count > RF_MAX_CHUNK_BYTES)
        return damaged(&d);
    uint64_t kind = rf_pb_case(coding, &d.message);
    return decode_case(&d, kind);
}

rf_status rf_lance_decode_levels(rf_lance_reader *r, rf_cursor coding, rf_cursor bytes,
                                 uint64_t count, const uint8_t **out)
{
    *out = NULL;
    if (coding.failed)
        return RF_OK;
    rf_lance_values levels;
    RF_TRY(rf_lance_decode_values(
        r, coding, &(rf_lance_buffers){.form = RF_FORM_BLOCK, .items = {bytes}, .count = 1}, count,
        &levels));
    *out = levels.data;
    return levels.width == 2 ? RF_OK : rf_lance_damaged(r->err, "a block of levels");
}
