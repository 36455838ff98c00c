/* The datatype and dataspace messages. */
#include <stdarg.h>
#include <stdio.h>

#include "format/hdf5/structures.h"

enum type_class {
    CLASS_INTEGER,
    CLASS_FLOAT,
    CLASS_TIME,
    CLASS_STRING,
    CLASS_BITFIELD,
    CLASS_OPAQUE,
    CLASS_COMPOUND,
    CLASS_REFERENCE,
    CLASS_ENUM,
    CLASS_VARIABLE,
    CLASS_ARRAY,
    CLASS_COMPLEX,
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

/* A type that cannot be read is still stepped over, since other members may follow it. */
typedef struct parser {
    const rf_h5_reader *r;
    rf_cursor c;
    rf_h5_types *types;
} parser;

static type_head take_head(rf_cursor *c)
{
    uint32_t word = rf_take_u32(c);
    return (type_head){word & 0xf, word >> 4 & 0xf, word >> 8, rf_take_u32(c)};
}

RF_PRINTF(2) static void refuse(rf_h5_type *type, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(type->problem, sizeof type->problem, format, args);
    va_end(args);
}

static void take_integer(rf_cursor *c, type_head head, rf_h5_type *out)
{
    static const rf_dtype dtypes[][2] = {
        {RF_UINT8, RF_INT8}, {RF_UINT16, RF_INT16}, {RF_UINT32, RF_INT32}, {RF_UINT64, RF_INT64}};
    unsigned offset = rf_take_u16(c), precision = rf_take_u16(c);
    if (!rf_is_power_of_two(head.size) || head.size > 8 || offset || precision != 8 * head.size) {
        refuse(out, "a %u-bit integer in %u bytes", precision, head.size);
        return;
    }
    bool is_signed = head.class == CLASS_INTEGER && head.bits & BIT_SIGNED;
    out->element = (rf_element){.dtype = dtypes[rf_log2(head.size)][is_signed],
                                .big_endian = head.bits & BIT_BIG_ENDIAN && head.size > 1};
}

static void take_float(rf_cursor *c, type_head head, rf_h5_type *out)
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
            out->element =
                (rf_element){.dtype = ieee[i].dtype, .big_endian = head.bits & BIT_BIG_ENDIAN};
            return;
        }
    }
    refuse(out, "a %u-bit float with a %u-bit exponent", precision, exponent_bits);
}

static const char *take_name(rf_cursor *c, type_head head)
{
    const char *name = rf_take_string(c);
    rf_take(c, head.version < 3 ? -(strlen(name) + 1) % 8 : 0);
    return name;
}

/* An enum reads as its integers, except the one that h5py writes for NumPy's bool. */
static void take_enum(rf_cursor *c, type_head head, rf_h5_type *out)
{
    type_head base = take_head(c);
    c->failed |= base.class != CLASS_INTEGER || base.size != head.size;
    take_integer(c, base, out);
    size_t count = head.bits & 0xffff;
    const char *names[2] = {"", ""};
    for (size_t i = 0; i < count; i++)
        names[i % 2] = take_name(c, head);
    rf_cursor values = rf_take_cursor(c, count * head.size);
    bool is_bool = head.size == 1 && count == 2 && strcmp(names[0], names[1]) != 0;
    for (size_t i = 0; i < 2; i++) {
        uint8_t value = rf_take_u8(&values);
        is_bool &= value < 2 && strcmp(names[i], value ? "TRUE" : "FALSE") == 0;
    }
    if (is_bool)
        out->element.dtype = RF_BOOL;
}

/* h5py stores NumPy's times so, and says that in the tag. */
static void take_opaque(rf_cursor *c, type_head head, rf_h5_type *out)
{
    rf_cursor time = rf_take_cursor(c, head.bits & 0xff), span = time;
    bool is_time = rf_take_magic(&time, "NUMPY:<M8") || rf_take_magic(&span, "NUMPY:<m8");
    out->element = (rf_element){.dtype = is_time && head.size == 8 ? RF_INT64 : RF_BYTES,
                                .padding = RF_PAD_NONE};
}

static void add_axis(rf_h5_type *type, uint64_t length)
{
    if (type->part.rank + 1 < RF_MAX_RANK)
        type->part.shape[type->part.rank++] = length;
    else
        refuse(type, "a type of over %d axes", RF_MAX_RANK - 1);
}

static void take_axes(rf_cursor *c, type_head head, rf_h5_type *out)
{
    uint64_t axes = rf_take_u8(c);
    rf_take(c, head.version < 3 ? 3 : 0);
    for (uint64_t d = 0; d < axes; d++)
        add_axis(out, rf_take_u32(c));
    rf_take(c, head.version < 3 ? 4 * axes : 0);
}

static rf_status take_type(parser *p, rf_h5_type type, unsigned depth);

/* The type that another is made of, which is no member. */
static rf_status take_base(parser *p, rf_h5_type *out, unsigned depth)
{
    size_t first = p->types->count;
    RF_TRY(take_type(p, (rf_h5_type){0}, depth + 1));
    *out = p->types->items[first];
    p->types->count = first;
    return RF_OK;
}

static rf_status take_variable(parser *p, type_head head, rf_h5_type *out, unsigned depth)
{
    rf_h5_type base;
    RF_TRY(take_base(p, &base, depth));
    p->c.failed |= head.size != 8u + p->r->h5->address_bytes;
    out->variable = base.element.dtype == RF_UINT8 ? RF_BYTES : base.element.dtype;
    if ((head.bits & 0xf) == VARIABLE_STRING)
        out->variable = RF_STRING;
    else if (*base.name || *base.problem || base.part.rank || base.element.big_endian ||
             !rf_dtype_size(base.element.dtype))
        refuse(out, "a variable-length sequence of other than little-endian numbers");
    return RF_OK;
}

static rf_status take_members(parser *p, type_head head, const rf_h5_type *outer, unsigned depth)
{
    rf_cursor *c = &p->c;
    c->failed |= !(head.bits & 0xffff);
    for (unsigned left = head.bits & 0xffff; left && !c->failed; left--) {
        rf_h5_type member = *outer;
        size_t used = strlen(member.name), space = sizeof member.name - used;
        const char *name = take_name(c, head);
        c->failed |= !*name || (size_t)snprintf(member.name + used, space, "%s%s", used ? "/" : "",
                                                name) >= space;
        uint64_t offset = rf_take_le(c, head.version < 3 ? 4 : rf_log2(head.size) / 8 + 1);
        member.part.offset = (uint32_t)rf_min(member.part.offset + offset, UINT32_MAX);
        if (outer->part.rank)
            refuse(&member, "an array of a compound type inside a type");
        if (head.version == 1) {
            unsigned axes = rf_take_u8(c);
            rf_take(c, 11);
            for (unsigned d = 0; d < 4; d++) {
                uint32_t length = rf_take_u32(c);
                if (d < axes)
                    add_axis(&member, length);
            }
        }
        RF_TRY(take_type(p, member, depth + 1));
    }
    return c->failed ? rf_h5_damaged(p->r, "a datatype") : RF_OK;
}

/* Adds at least one. `type` has what is known of it from the types around it. */
static rf_status take_type(parser *p, rf_h5_type type, unsigned depth)
{
    rf_cursor *c = &p->c;
    type_head head = take_head(c);
    if (c->failed || !head.size || depth > RF_MAX_NESTING || p->types->count == RF_MAX_COLUMNS)
        return rf_h5_damaged(p->r, "a datatype");
    switch (head.class) {
    case CLASS_INTEGER:
    case CLASS_BITFIELD:
        take_integer(c, head, &type);
        break;
    case CLASS_FLOAT:
        take_float(c, head, &type);
        break;
    case CLASS_ENUM:
        take_enum(c, head, &type);
        break;
    case CLASS_OPAQUE:
        take_opaque(c, head, &type);
        break;
    case CLASS_STRING:
        c->failed |= (head.bits & 0xf) > RF_PAD_SPACE;
        type.element = (rf_element){.dtype = RF_STRING, .padding = (rf_padding)(head.bits & 3)};
        break;
    case CLASS_VARIABLE:
        RF_TRY(take_variable(p, head, &type, depth));
        break;
    case CLASS_ARRAY:
        take_axes(c, head, &type);
        return take_type(p, type, depth + 1);
    case CLASS_COMPOUND:
        return take_members(p, head, &type, depth);
    case CLASS_COMPLEX:
        RF_TRY(take_base(p, &(rf_h5_type){0}, depth));
        refuse(&type, "a complex type");
        break;
    default:
        rf_take(c, head.class == CLASS_TIME ? 2 : 0);
        refuse(&type, "%s type", head.class == CLASS_REFERENCE ? "a reference" : "an unknown");
    }
    type.part.item_bytes = head.size;
    if (c->failed)
        return rf_h5_damaged(p->r, "a datatype");
    return RF_VEC_APPEND(*p->types, &type, 1) ? RF_OK : rf_no_memory(p->r->err);
}

rf_status rf_h5_parse_type(const rf_h5_reader *r, rf_cursor c, rf_h5_types *out)
{
    RF_TRY(take_type(&(parser){.r = r, .c = c, .types = out}, (rf_h5_type){0}, 0));
    uint32_t size = take_head(&c).size;
    for (size_t i = 0; i < out->count; i++)
        out->items[i].element.size = size;
    return RF_OK;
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
