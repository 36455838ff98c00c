/* The datatype and dataspace messages. */
#include "format/hdf5/structures.h"

enum type_class {
    CLASS_INTEGER = 0,
    CLASS_FLOAT = 1,
    CLASS_STRING = 3,
    CLASS_BITFIELD = 4,
    CLASS_ENUM = 8,
    CLASS_VARIABLE = 9,
};

enum {
    BIT_BIG_ENDIAN = 0x01,
    BIT_SIGNED = 0x08,
    BIT_VAX_ORDER = 0x40,
    VARIABLE_STRING = 1,
};

typedef struct type_head {
    unsigned class, version;
    uint32_t bits, size;
} type_head;

static type_head take_head(rf_cursor *c)
{
    uint32_t word = rf_take_u32(c);
    return (type_head){word & 0xf, word >> 4 & 0xf, word >> 8, rf_take_u32(c)};
}

static rf_status parse_integer(const rf_h5_reader *r, type_head head, rf_cursor *c, rf_element *out)
{
    static const rf_dtype dtypes[][2] = {
        {RF_UINT8, RF_INT8}, {RF_UINT16, RF_INT16}, {RF_UINT32, RF_INT32}, {RF_UINT64, RF_INT64}};
    unsigned offset = rf_take_u16(c), precision = rf_take_u16(c);
    if (!rf_is_power_of_two(head.size) || head.size > 8 || offset || precision != 8 * head.size)
        return rf_h5_unsupported(r, "a %u-bit integer in %u bytes", precision, head.size);
    bool is_signed = head.class == CLASS_INTEGER && head.bits & BIT_SIGNED;
    *out = (rf_element){.dtype = dtypes[rf_log2(head.size)][is_signed],
                        .size = head.size,
                        .big_endian = head.bits & BIT_BIG_ENDIAN && head.size > 1};
    return RF_OK;
}

static rf_status parse_float(const rf_h5_reader *r, type_head head, rf_cursor *c, rf_element *out)
{
    static const struct {
        rf_dtype dtype;
        unsigned size, exponent_bits;
    } ieee[] = {{RF_FLOAT16, 2, 5}, {RF_FLOAT32, 4, 8}, {RF_FLOAT64, 8, 11}};
    unsigned offset = rf_take_u16(c), precision = rf_take_u16(c);
    unsigned exponent_at = rf_take_u8(c), exponent_bits = rf_take_u8(c);
    unsigned mantissa_at = rf_take_u8(c), mantissa_bits = rf_take_u8(c);
    uint32_t bias = rf_take_u32(c);
    for (size_t i = 0; i < RF_COUNT_OF(ieee); i++) {
        if (head.size == ieee[i].size && precision == 8 * head.size && !offset && !mantissa_at &&
            exponent_bits == ieee[i].exponent_bits && exponent_at == mantissa_bits &&
            1 + exponent_bits + mantissa_bits == precision &&
            bias == (1u << (ieee[i].exponent_bits - 1)) - 1 && !(head.bits & BIT_VAX_ORDER)) {
            *out = (rf_element){.dtype = ieee[i].dtype,
                                .size = head.size,
                                .big_endian = head.bits & BIT_BIG_ENDIAN};
            return RF_OK;
        }
    }
    return rf_h5_unsupported(r, "a %u-bit float with a %u-bit exponent", precision, exponent_bits);
}

/* An enum reads as its integers, except the one that h5py writes for NumPy's bool. */
static rf_status parse_enum(const rf_h5_reader *r, type_head head, rf_cursor *c, rf_element *out)
{
    type_head base = take_head(c);
    if (base.class != CLASS_INTEGER || base.size != head.size)
        return rf_h5_damaged(r, "an enum type");
    RF_TRY(parse_integer(r, base, c, out));
    if (head.size != 1 || (head.bits & 0xffff) != 2)
        return RF_OK;
    const char *names[2];
    for (size_t i = 0; i < 2; i++) {
        names[i] = rf_take_string(c);
        rf_take(c, head.version < 3 ? -(strlen(names[i]) + 1) % 8 : 0);
    }
    bool is_bool = strcmp(names[0], names[1]) != 0;
    for (size_t i = 0; i < 2; i++) {
        uint8_t value = rf_take_u8(c);
        is_bool &= value < 2 && strcmp(names[i], value ? "TRUE" : "FALSE") == 0;
    }
    if (is_bool)
        out->dtype = RF_BOOL;
    return RF_OK;
}

static rf_status parse_variable(const rf_h5_reader *r, type_head head, rf_cursor *c,
                                rf_h5_type *out)
{
    type_head base = take_head(c);
    bool is_string = (head.bits & 0xf) == VARIABLE_STRING;
    if (!is_string && (base.class != CLASS_INTEGER || base.size != 1 || base.bits & BIT_SIGNED))
        return rf_h5_unsupported(r, "%s", "a variable-length sequence of other than uint8");
    out->variable = is_string ? RF_STRING : RF_BYTES;
    out->element = (rf_element){.size = 8u + r->h5->address_bytes};
    return RF_OK;
}

static rf_status parse_class(const rf_h5_reader *r, rf_cursor *c, rf_h5_type *out)
{
    static const char *const others[16] = {
        [2] = "a time",      [5] = "an opaque", [6] = "a compound",
        [7] = "a reference", [10] = "an array", [11] = "a complex"};
    type_head head = take_head(c);
    switch (head.class) {
    case CLASS_INTEGER:
    case CLASS_BITFIELD:
        return parse_integer(r, head, c, &out->element);
    case CLASS_FLOAT:
        return parse_float(r, head, c, &out->element);
    case CLASS_ENUM:
        return parse_enum(r, head, c, &out->element);
    case CLASS_VARIABLE:
        return parse_variable(r, head, c, out);
    case CLASS_STRING:
        if (!head.size || (head.bits & 0xf) > RF_PAD_SPACE)
            return rf_h5_damaged(r, "a string type");
        out->element = (rf_element){
            .dtype = RF_STRING, .size = head.size, .padding = (rf_padding)(head.bits & 0xf)};
        return RF_OK;
    default:
        return rf_h5_unsupported(r, "%s type",
                                 others[head.class] ? others[head.class] : "an unknown");
    }
}

rf_status rf_h5_parse_type(const rf_h5_reader *r, rf_cursor c, rf_h5_type *out)
{
    *out = (rf_h5_type){0};
    rf_status status = parse_class(r, &c, out);
    return c.failed ? rf_h5_damaged(r, "a datatype") : status;
}

rf_status rf_h5_parse_space(const rf_h5_reader *r, rf_cursor c, rf_h5_space *out)
{
    uint8_t version = rf_take_u8(&c), rank = rf_take_u8(&c), flags = rf_take_u8(&c);
    bool is_null = rf_take_u8(&c) == 2 && version == 2;
    rf_take(&c, version == 1 ? 4 : 0);
    *out = (rf_h5_space){is_null ? RF_H5_NULL
                         : rank  ? RF_H5_SIMPLE
                                 : RF_H5_SCALAR,
                         rank ? rank : 1,
                         {!is_null},
                         {1}};
    for (unsigned d = 0; d < rf_min(rank, RF_MAX_RANK); d++)
        out->max_shape[d] = out->shape[d] = rf_h5_take_length(r, &c);
    if (rank > RF_MAX_RANK)
        return rf_h5_unsupported(r, "%u axes (the limit is %d)", rank, RF_MAX_RANK);
    for (unsigned d = 0; flags & 1 && d < rank; d++) {
        out->max_shape[d] = rf_h5_take_wide(&c, r->h5->length_bytes);
        c.failed |= out->max_shape[d] < out->shape[d];
    }
    return c.failed || version < 1 || version > 2 ? rf_h5_damaged(r, "a dataspace") : RF_OK;
}
