/* An array's .zarray or zarr.json. */
#include <math.h>
#include <stdlib.h>

#include "base/number.h"
#include "format/zarr/store.h"

static rf_status damaged(rf_error *err, const char *what)
{
    return rf_fail(err, RF_ERR_CORRUPT, "its %s is damaged", what);
}

static bool is(const char *name, const char *wanted)
{
    return strcmp(name, wanted) == 0;
}

static bool read_shape(const json_t *list, const rf_zarr_array *array, uint64_t least,
                       uint64_t *out)
{
    bool is_right =
        json_is_array(list) && json_array_size(list) == array->spec.rank - array->is_scalar;
    out[0] = 1;
    for (size_t d = 0; is_right && d < json_array_size(list); d++) {
        out[d] = rf_json_count(json_array_get(list, d));
        is_right = out[d] >= least && out[d] != UINT64_MAX;
    }
    return is_right;
}

/* Version 2 has NumPy's codes, and version 3 names. Objects get their type from their codec. */
static rf_status read_type(const json_t *value, rf_zarr_array *array, rf_error *err)
{
    rf_element *out = &array->spec.element;
    const char *name =
        json_is_object(value) ? rf_json_text(value, "name") : json_string_value(value);
    name = name ? name : "of several fields";
    uint64_t size =
        rf_json_count(json_object_get(json_object_get(value, "configuration"), "length_bytes"));
    char kind = 0;
    if (is(name, "fixed_length_utf32"))
        kind = 'U';
    else if (is(name, "null_terminated_bytes"))
        kind = 'S';
    if (*name && strchr("<>|", *name) && name[1]) {
        kind = name[1];
        size = rf_mul(strtoull(name + 2, NULL, 10), kind == 'U' ? 4 : 1);
    }
    for (rf_dtype number = RF_BOOL; number <= RF_FLOAT64; number++)
        if (is(name, rf_dtype_name(number)))
            *out = (rf_element){.dtype = number, .size = (uint32_t)rf_dtype_size(number)};
    bool is_text = (kind == 'S' || (kind == 'U' && size % 4 == 0)) && size <= RF_MAX_ROW_BYTES;
    if (kind)
        *out = (rf_element){.dtype = is_text ? RF_STRING : rf_dtype_of_numpy(kind, size),
                            .size = (uint32_t)size,
                            .big_endian = *name == '>',
                            .is_utf32 = kind == 'U',
                            .padding = RF_PAD_NUL};
    array->is_variable =
        kind == 'O' || is(name, "string") || is(name, "variable_length_bytes") || is(name, "bytes");
    return out->dtype || array->is_variable
               ? RF_OK
               : rf_fail(err, RF_ERR_UNSUPPORTED, "the type %s is not supported", name);
}

/* With no order, the axes are reversed. */
static rf_status add_transposition(rf_zarr_array *array, const json_t *order, rf_error *err)
{
    rf_chunked_spec *spec = &array->spec;
    rf_transposition t = {.rank = (uint8_t)spec->rank};
    unsigned seen = 0;
    bool changes = false;
    for (uint32_t d = 0; d < spec->rank && !array->is_scalar; d++) {
        uint64_t axis = order ? rf_json_count(json_array_get(order, d)) : spec->rank - 1 - d;
        if (axis >= spec->rank || seen >> axis & 1)
            return damaged(err, "order of axes");
        seen |= 1u << axis;
        changes |= axis != d;
        t.order[d] = (uint8_t)axis;
        t.shape[d] = (uint32_t)rf_min(spec->chunk[d], UINT32_MAX);
    }
    if (!changes)
        return RF_OK;
    if (spec->filters.count || array->is_variable)
        return rf_fail(
            err, RF_ERR_UNSUPPORTED,
            "axes that are reordered twice, or in an array of objects, are not supported");
    spec->filters.transposition = t;
    spec->filters.items[spec->filters.count++] =
        (rf_filter){.kind = RF_FILTER_TRANSPOSE, .width = spec->element.size};
    return RF_OK;
}

static rf_status add_filter(rf_zarr_array *array, const char *name, const json_t *settings,
                            rf_error *err)
{
    rf_chunked_spec *spec = &array->spec;
    if (array->is_variable && !spec->element.dtype &&
        (is(name, "vlen-utf8") || is(name, "vlen-bytes"))) {
        spec->element.dtype = is(name, "vlen-utf8") ? RF_STRING : RF_BYTES;
        return RF_OK;
    }
    static const struct {
        const char *name;
        rf_filter_kind kind;
    } known[] = {{"blosc", RF_FILTER_BLOSC},    {"zstd", RF_FILTER_ZSTD},
                 {"gzip", RF_FILTER_GZIP_FILE}, {"zlib", RF_FILTER_GZIP},
                 {"lz4", RF_FILTER_SIZED_LZ4},  {"shuffle", RF_FILTER_SHUFFLE},
                 {"crc32c", RF_FILTER_CRC32C},  {"jpegxl", RF_FILTER_JPEGXL},
                 {"jpeg", RF_FILTER_IMAGE},     {"png", RF_FILTER_IMAGE}};
    const char *own = name + (strncmp(name, "numcodecs.", 10) == 0 ? 10 : 0);
    own += strncmp(own, "imagecodecs_", 12) == 0 ? 12 : 0;
    /* These change where the bytes lie, or put a checksum first. */
    bool is_usual = !json_is_true(json_object_get(settings, "planar")) &&
                    !is(rf_json_text(settings, "location"), "start");
    for (size_t i = 0;
         is_usual && i < RF_COUNT_OF(known) && spec->filters.count + 1 < RF_MAX_FILTERS; i++) {
        if (!is(own, known[i].name))
            continue;
        uint64_t width = rf_json_count(json_object_get(settings, "elementsize"));
        spec->filters.items[spec->filters.count++] =
            (rf_filter){.kind = known[i].kind,
                        .width = width <= UINT32_MAX ? (uint32_t)width : spec->element.size};
        return RF_OK;
    }
    return rf_fail(err, RF_ERR_UNSUPPORTED, "the codec %s is not supported", name);
}

static rf_status read_version_2(const json_t *root, rf_zarr_array *out, rf_error *err)
{
    rf_chunked_spec *spec = &out->spec;
    RF_TRY(read_type(json_object_get(root, "dtype"), out, err));
    if (!read_shape(json_object_get(root, "chunks"), out, 1, spec->chunk))
        return damaged(err, "chunks' shape");
    if (is(rf_json_text(root, "order"), "F"))
        RF_TRY(add_transposition(out, NULL, err));
    out->separator = is(rf_json_text(root, "dimension_separator"), "/") ? '/' : '.';
    const json_t *filters = json_object_get(root, "filters");
    for (size_t i = 0; i <= json_array_size(filters); i++) {
        const json_t *codec = i < json_array_size(filters) ? json_array_get(filters, i)
                                                           : json_object_get(root, "compressor");
        if (codec && !json_is_null(codec))
            RF_TRY(add_filter(out, rf_json_text(codec, "id"), codec, err));
    }
    return RF_OK;
}

static const char *name_of(const json_t *codec)
{
    return json_is_string(codec) ? json_string_value(codec) : rf_json_text(codec, "name");
}

static const json_t *setting(const json_t *codec, const char *key)
{
    return json_object_get(json_object_get(codec, "configuration"), key);
}

static bool has_setting(const json_t *codec, const char *key, const char *value)
{
    return is(rf_json_text(json_object_get(codec, "configuration"), key), value);
}

static rf_status read_sharding(const json_t *codec, rf_zarr_array *out, rf_error *err)
{
    rf_chunked_spec *spec = &out->spec;
    uint64_t inner[RF_MAX_RANK] = {0};
    if (!read_shape(setting(codec, "chunk_shape"), out, 1, inner))
        return damaged(err, "shards' shape");
    for (uint32_t d = 0; d < spec->rank; d++) {
        if (!inner[d] || spec->chunk[d] % inner[d])
            return damaged(err, "shards' shape");
        out->per_file[d] = spec->chunk[d] / inner[d];
        spec->chunk[d] = inner[d];
    }
    const json_t *index = setting(codec, "index_codecs"), *first = json_array_get(index, 0);
    out->is_sharded = true;
    out->index_is_first = has_setting(codec, "index_location", "start");
    out->index_has_crc = is(name_of(json_array_get(index, 1)), "crc32c");
    if (json_array_size(index) != 1u + out->index_has_crc || !is(name_of(first), "bytes") ||
        has_setting(first, "endian", "big"))
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "its shards' index has codecs that are not supported");
    return RF_OK;
}

static rf_status read_codecs(const json_t *codecs, rf_zarr_array *out, rf_error *err)
{
    for (size_t i = 0; i < json_array_size(codecs); i++) {
        const json_t *codec = json_array_get(codecs, i);
        const char *name = name_of(codec);
        if (is(name, "sharding_indexed") && json_array_size(codecs) == 1 && !out->is_sharded) {
            RF_TRY(read_sharding(codec, out, err));
            return read_codecs(setting(codec, "codecs"), out, err);
        }
        if (is(name, "bytes"))
            out->spec.element.big_endian = has_setting(codec, "endian", "big");
        else if (is(name, "transpose"))
            RF_TRY(add_transposition(out, setting(codec, "order"), err));
        else
            RF_TRY(add_filter(out, name, json_object_get(codec, "configuration"), err));
    }
    return RF_OK;
}

/* Any other may change what the chunks mean, unless it says that it does not. */
static rf_status check_fields(json_t *root, rf_error *err)
{
    static const char *const known[] = {
        "zarr_format",        "node_type",  "shape",  "data_type",  "chunk_grid",
        "chunk_key_encoding", "fill_value", "codecs", "attributes", "storage_transformers",
        "dimension_names"};
    for (void *at = json_object_iter(root); at; at = json_object_iter_next(root, at)) {
        bool is_harmless =
            json_is_false(json_object_get(json_object_iter_value(at), "must_understand"));
        for (size_t i = 0; i < RF_COUNT_OF(known); i++)
            is_harmless |= strcmp(known[i], json_object_iter_key(at)) == 0;
        if (!is_harmless)
            return rf_fail(err, RF_ERR_UNSUPPORTED, "the field '%s' of its metadata is not known",
                           json_object_iter_key(at));
    }
    return RF_OK;
}

static rf_status read_version_3(const json_t *root, rf_zarr_array *out, rf_error *err)
{
    RF_TRY(check_fields((json_t *)root, err));
    const json_t *grid = json_object_get(root, "chunk_grid");
    const json_t *keys = json_object_get(root, "chunk_key_encoding");
    RF_TRY(read_type(json_object_get(root, "data_type"), out, err));
    out->has_key_prefix = is(name_of(keys), "default");
    if (!is(name_of(grid), "regular") || (!out->has_key_prefix && !is(name_of(keys), "v2")) ||
        json_array_size(json_object_get(root, "storage_transformers")))
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "only a regular grid of chunks under the usual names is supported");
    if (!read_shape(setting(grid, "chunk_shape"), out, 1, out->spec.chunk))
        return damaged(err, "chunks' shape");
    bool is_slash = out->has_key_prefix ? !has_setting(keys, "separator", ".")
                                        : has_setting(keys, "separator", "/");
    out->separator = is_slash ? '/' : '.';
    return read_codecs(json_object_get(root, "codecs"), out, err);
}

static uint64_t half_of(double number)
{
    int exponent;
    frexp(number, &exponent);
    exponent = number == 0 || exponent < -13 ? -13 : exponent;
    double bits = (exponent + 13) * 1024 + nearbyint(ldexp(fabs(number), 11 - exponent));
    return (signbit(number) ? 0x8000u : 0) |
           (isnan(number) ? 0x7e00 : (uint64_t)fmin(bits, 0x7c00));
}

static uint64_t fill_of(const json_t *value, rf_dtype dtype)
{
    const char *text = json_string_value(value);
    if (text && strncmp(text, "0x", 2) == 0)
        return strtoull(text, NULL, 16);
    double number = json_number_value(value) + json_is_true(value);
    if (text)
        (void)rf_parse_float(text, &number); /* any other text gives 0 */
    uint64_t bits = json_is_integer(value) ? (uint64_t)json_integer_value(value)
                    : number >= 0x1p64     ? UINT64_MAX
                    : number >= 0          ? (uint64_t)number
                    : number >= -0x1p63    ? (uint64_t)(int64_t)number
                                           : 0;
    if (dtype == RF_FLOAT64)
        memcpy(&bits, &number, sizeof number);
    else if (dtype == RF_FLOAT32)
        memcpy(&bits, &(float){(float)number}, sizeof(float));
    return dtype == RF_FLOAT16 ? half_of(number) : bits;
}

rf_status rf_zarr_read_array(const json_t *root, rf_zarr_array *out, rf_error *err)
{
    const json_t *shape = json_object_get(root, "shape");
    *out = (rf_zarr_array){.is_scalar = !json_array_size(shape)};
    if (json_array_size(shape) > RF_MAX_RANK)
        return rf_fail(err, RF_ERR_UNSUPPORTED, "over %d axes are not supported", RF_MAX_RANK);
    out->spec.rank = (uint32_t)json_array_size(shape) + out->is_scalar;
    for (uint32_t d = 0; d < out->spec.rank; d++)
        out->per_file[d] = 1;
    if (!read_shape(shape, out, 0, out->spec.shape))
        return damaged(err, "shape");
    uint64_t version = rf_json_count(json_object_get(root, "zarr_format"));
    if (version != 2 && version != 3)
        return rf_fail(err, RF_ERR_UNSUPPORTED, "only versions 2 and 3 of Zarr are supported");
    RF_TRY((version == 2 ? read_version_2 : read_version_3)(root, out, err));
    rf_element *element = &out->spec.element;
    if (!element->dtype)
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "objects other than strings and bytes are not supported");
    out->fill_text = element->dtype == RF_STRING ? rf_json_text(root, "fill_value") : "";
    if (rf_dtype_is_text(element->dtype))
        return RF_OK;
    out->fill = fill_of(json_object_get(root, "fill_value"), element->dtype);
    if (element->big_endian)
        out->fill = __builtin_bswap64(out->fill) >> (64 - 8 * element->size);
    return RF_OK;
}
