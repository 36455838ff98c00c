#include "format/wire/thrift.h"

#include "base/limits.h"

static void skip(rf_cursor *c, uint8_t type, bool is_item, unsigned depth)
{
    uint8_t inner;
    if (!rf_thrift_expect(c, type && type <= RF_THRIFT_STRUCT && depth < RF_MAX_NESTING))
        return;
    if (type <= RF_THRIFT_BYTE) { /* a field's truth is in its header */
        rf_take(c, is_item || type == RF_THRIFT_BYTE);
    } else if (type <= RF_THRIFT_I64) {
        rf_take_varint(c);
    } else if (type <= RF_THRIFT_BINARY) {
        rf_take(c, type == RF_THRIFT_DOUBLE ? 8 : rf_take_varint(c));
    } else if (type <= RF_THRIFT_SET) {
        for (uint64_t left = rf_thrift_list(c, &inner); left && !c->failed; left--)
            skip(c, inner, true, depth + 1);
    } else if (type == RF_THRIFT_MAP) {
        uint64_t left = rf_take_varint(c);
        for (inner = left ? rf_take_u8(c) : 0; left && !c->failed; left--) {
            skip(c, inner >> 4, true, depth + 1);
            skip(c, inner & 15, true, depth + 1);
        }
    } else {
        for (rf_thrift_field field = {0}; rf_thrift_next(c, &field);)
            skip(c, field.type, false, depth + 1);
    }
}

void rf_thrift_skip(rf_cursor *c, rf_thrift_field field)
{
    skip(c, field.type, false, 0);
}
