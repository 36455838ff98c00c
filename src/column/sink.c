#include "column/sink.h"

#include <string.h>

#include "codec/shuffle.h"

static void write_row(const rf_sink *sink, uint8_t *dest, const uint8_t *row)
{
    if (!sink->planar)
        memcpy(dest, row, sink->row_bytes);
    else if (sink->width == 1)
        sink->planar(dest, sink->row_bytes / 3, row, sink->row_bytes / 3);
    else
        rf_planar3_wide(dest, row, sink->row_bytes / 3 / sink->width, sink->width);
}

void rf_sink_row(rf_sink *sink, const uint64_t *id, const uint8_t *row)
{
    if (sink->take_row) {
        sink->take_row(sink->user, id, row);
        return;
    }
    size_t i = (size_t)(id - sink->ids);
    if (sink->end_to_end) {
        write_row(sink, sink->end_to_end + i * sink->row_bytes, row);
        return;
    }
    for (size_t d = sink->first_dest[i]; d < sink->first_dest[i + 1]; d++)
        write_row(sink, sink->dests[d], row);
}

void rf_sink_swapped_row(rf_sink *sink, const uint64_t *id, const uint8_t *row)
{
    rf_sink_row(sink, id, row);
    if (sink->take_row)
        return;
    size_t i = (size_t)(id - sink->ids);
    if (sink->end_to_end) {
        rf_swap_bytes(sink->end_to_end + i * sink->row_bytes, sink->row_bytes, sink->width);
        return;
    }
    for (size_t d = sink->first_dest[i]; d < sink->first_dest[i + 1]; d++)
        rf_swap_bytes(sink->dests[d], sink->row_bytes, sink->width);
}

rf_status rf_sink_value(rf_sink *sink, const uint64_t *id, size_t element, rf_value value,
                        rf_error *err)
{
    if (sink->take_value)
        return sink->take_value(sink->user, id, value, err);
    if (value.size) {
        uint8_t *copy = rf_arena_take(sink->values, value.size);
        if (!copy)
            return rf_no_memory(err);
        value.data = memcpy(copy, value.data, value.size);
    }
    size_t i = (size_t)(id - sink->ids);
    for (size_t d = sink->first_dest[i]; d < sink->first_dest[i + 1]; d++)
        memcpy(sink->dests[d] + element * sizeof value, &value, sizeof value);
    return RF_OK;
}
