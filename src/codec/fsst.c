#include "codec/fsst.h"

#include "base/cursor.h"

#define ESCAPE 255

rf_status rf_fsst_open(rf_bytes table, rf_fsst *out, rf_error *err)
{
    rf_cursor c = rf_cursor_over(table.data, table.size);
    out->count = rf_take_u8(&c);
    rf_take(&c, 2);
    out->enabled = rf_take_u8(&c) & 1;
    bool valid = rf_take_magic(&c, "TSSF");
    out->symbols = rf_take(&c, (uint64_t)out->count * RF_FSST_GROWTH);
    out->lengths = rf_take(&c, out->count);
    for (unsigned i = 0; out->lengths && out->enabled && i < out->count; i++)
        valid &= out->lengths[i] <= RF_FSST_GROWTH;
    return valid && !c.failed ? RF_OK : rf_fail(err, RF_ERR_CORRUPT, "the FSST table is damaged");
}

rf_status rf_fsst_expand(const rf_fsst *fsst, rf_bytes in, uint8_t *out, size_t *size,
                         rf_error *err)
{
    size_t done = 0;
    for (size_t i = 0; i < in.size; i++) {
        size_t code = in.data[i];
        if (!fsst->enabled) {
            out[done++] = in.data[i];
        } else if (code < fsst->count) {
            memcpy(out + done, fsst->symbols + code * RF_FSST_GROWTH, RF_FSST_GROWTH);
            done += fsst->lengths[code];
        } else if (code == ESCAPE && i + 1 < in.size) {
            out[done++] = in.data[++i];
        } else {
            return rf_fail(err, RF_ERR_CORRUPT, "the FSST data is damaged");
        }
    }
    *size = done;
    return RF_OK;
}
