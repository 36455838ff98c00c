/* From the values of a list to a row of the declared type. */
#include <float.h>
#include <math.h>

#include "base/half.h"
#include "base/number.h"
#include "format/wire/protobuf.h"
#include "layout/rlds/rlds.h"

#define MOST_DEFLATE_RATIO 1032

rf_tf_kind rf_rlds_stored_kind(const rf_rlds_feature *feature)
{
    if (feature->encoding != RF_RLDS_PLAIN || rf_dtype_is_text(feature->dtype))
        return RF_TF_BYTES;
    return rf_dtype_is_float(feature->dtype) ? RF_TF_FLOATS : RF_TF_INTEGERS;
}

static rf_status damaged(rf_error *err)
{
    return rf_fail(err, RF_ERR_CORRUPT,
                   "its values are damaged, or do not have the declared shape");
}

static rf_bytes take_bytes(rf_cursor *values)
{
    rf_pb_field field;
    if (rf_pb_next(values, &field) && !field.bytes.failed)
        return (rf_bytes){field.bytes.at, field.bytes.left};
    rf_take(values, UINT64_MAX);
    return (rf_bytes){0};
}

void rf_rlds_skip_values(const rf_rlds_feature *feature, uint64_t count, rf_cursor *values)
{
    rf_tf_kind kind = rf_rlds_stored_kind(feature);
    if (kind == RF_TF_FLOATS)
        rf_take(values, count * sizeof(float));
    for (uint64_t i = 0; kind == RF_TF_INTEGERS && i < count; i++)
        rf_take_varint(values);
    for (uint64_t i = 0; kind == RF_TF_BYTES && i < count; i++)
        take_bytes(values);
}

/* Floats of every width are stored as float32. */
static rf_bytes take_numbers(rf_dtype dtype, uint64_t count, rf_cursor *values, uint8_t *scratch)
{
    size_t size = rf_dtype_size(dtype);
    if (dtype == RF_FLOAT32)
        return (rf_bytes){rf_take(values, count * size), count * size};
    for (uint64_t i = 0; i < count; i++) {
        if (rf_dtype_is_float(dtype)) {
            rf_set_number(dtype, scratch, i, rf_float_of_bits(rf_take_u32(values)));
            continue;
        }
        uint64_t number = rf_take_varint(values);
        number = dtype == RF_BOOL ? number != 0 : number;
        memcpy(scratch + i * size, &number, size);
    }
    return (rf_bytes){scratch, count * size};
}

/* Nothing says how large it is, so the room grows until it fits. */
static rf_status inflate_ragged(rf_codecs *codecs, rf_bytes *tensor, rf_error *err)
{
    uint64_t most = rf_min(tensor->size * MOST_DEFLATE_RATIO, RF_MAX_ROW_BYTES);
    for (uint64_t room = rf_min(tensor->size * 4, most);; room = rf_min(room * 4, most)) {
        uint8_t *out = rf_codecs_spill(codecs, room);
        size_t size = room;
        if (!out)
            return rf_no_memory(err);
        rf_status status = rf_decompress(codecs, RF_ZLIB, *tensor, out, &size, err);
        if (status == RF_OK)
            *tensor = (rf_bytes){out, size};
        if (status != RF_ERR_CORRUPT || room == most)
            return status;
    }
}

static rf_status inflate(const rf_decode *work, bool is_ragged, rf_bytes *tensor, rf_error *err)
{
    if (is_ragged)
        return tensor->size ? inflate_ragged(work->codecs, tensor, err) : damaged(err);
    size_t size = work->unit->column->row_bytes;
    RF_TRY(rf_decompress_exact(work->codecs, RF_ZLIB, *tensor, work->scratch, size, err));
    *tensor = (rf_bytes){work->scratch, size};
    return RF_OK;
}

static rf_status give_texts(rf_sink *sink, const uint64_t *id, uint64_t count, rf_cursor *values,
                            rf_error *err)
{
    for (uint64_t i = 0; i < count; i++) {
        rf_bytes text = take_bytes(values);
        if (values->failed)
            return damaged(err);
        RF_TRY(rf_sink_value(sink, id, i, rf_value_of(text.data, text.size), err));
    }
    return RF_OK;
}

rf_status rf_rlds_decode_row(const rf_decode *work, const rf_rlds_feature *feature,
                             const uint64_t *id, uint64_t count, rf_cursor *values, rf_error *err)
{
    if (rf_dtype_is_text(feature->dtype))
        return give_texts(work->sink, id, count, values, err);
    rf_bytes row = feature->encoding == RF_RLDS_PLAIN
                       ? take_numbers(feature->dtype, count, values, work->scratch)
                       : take_bytes(values);
    if (values->failed)
        return damaged(err);
    if (feature->encoding == RF_RLDS_ZLIB)
        RF_TRY(inflate(work, feature->is_ragged, &row, err));
    uint64_t size = rf_product(feature->shape, feature->ndim) * rf_dtype_size(feature->dtype);
    if (feature->is_ragged ? row.size % size != 0 : row.size != size)
        return damaged(err);
    if (feature->is_ragged)
        return rf_sink_value(work->sink, id, 0, rf_value_of(row.data, row.size), err);
    rf_sink_row(work->sink, id, row.data);
    return RF_OK;
}

/* As TFDS reads it: the type's least value, or nothing. */
rf_status rf_rlds_decode_absent(const rf_decode *work, const rf_rlds_feature *feature,
                                const uint64_t *id, rf_error *err)
{
    const rf_column *column = work->unit->column;
    uint64_t elements = rf_product(column->shape, column->ndim);
    for (uint64_t i = 0; column->is_variable && i < elements; i++)
        RF_TRY(rf_sink_value(work->sink, id, i, rf_value_of(NULL, 0), err));
    if (column->is_variable)
        return RF_OK;
    double least = feature->dtype == RF_FLOAT16 ? -65504 : -FLT_MAX;
    if (feature->dtype == RF_FLOAT64)
        least = -INFINITY; /* it goes through a float32 */
    for (uint64_t i = 0; i < elements; i++)
        rf_set_number(feature->dtype, work->scratch, i, feature->dtype == RF_BOOL ? 0 : least);
    rf_sink_row(work->sink, id, work->scratch);
    return RF_OK;
}
