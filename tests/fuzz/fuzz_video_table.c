/* A video's table in the index folder, after its checksum. */
#include <stdlib.h>

#include "format/video/table.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    rf_video_draft draft = {0};
    rf_error err;
    bool is_sound = rf_video_draft_parse(rf_cursor_over(data, size), &draft, &err) == RF_OK;
    /* Decoding relies on this. */
    for (size_t p = 0; is_sound && p < draft.packets.count; p++) {
        const rf_packet *packet = &draft.packets.items[p];
        if (packet->offset & RF_PACKET_HELD &&
            (packet->offset & ~RF_PACKET_HELD) + packet->size > draft.held.count)
            abort();
    }
    rf_video_draft_clear(&draft);
    return 0;
}
