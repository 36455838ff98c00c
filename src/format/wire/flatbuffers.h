/* FlatBuffers, by positions in the bytes that hold them. Position 0 stands for what is absent. */
#ifndef RF_FORMAT_WIRE_FLATBUFFERS_H
#define RF_FORMAT_WIRE_FLATBUFFERS_H

#include "base/cursor.h"

static inline uint64_t rf_fb_number(rf_cursor all, uint64_t at, size_t bytes)
{
    return at && rf_take(&all, at) ? rf_take_le(&all, bytes) : 0;
}

/* From an offset to the table, vector or string that it leads to. */
static inline uint64_t rf_fb_follow(rf_cursor all, uint64_t at)
{
    return at + rf_fb_number(all, at, 4);
}

static inline uint64_t rf_fb_field(rf_cursor all, uint64_t table, uint64_t field)
{
    uint64_t layout = table - (uint64_t)(int32_t)rf_fb_number(all, table, 4), entry = 4 + 2 * field;
    uint64_t offset =
        entry < rf_fb_number(all, layout, 2) ? rf_fb_number(all, layout + entry, 2) : 0;
    return offset ? table + offset : 0;
}

/* The bytes of a field that is a string. */
static inline rf_cursor rf_fb_string(rf_cursor all, uint64_t table, uint64_t field)
{
    uint64_t at = rf_fb_follow(all, rf_fb_field(all, table, field)),
             size = rf_fb_number(all, at, 4);
    rf_take(&all, at + 4);
    return rf_take_cursor(&all, size);
}

#endif
