/* Looks at the headers of a packet's NAL units, in H.264 and HEVC as MP4 and Matroska hold them. */
#include "base/cursor.h"
#include "codec/video_decoder.h"

typedef enum role {
    ROLE_NONE,
    ROLE_SETUP,
    ROLE_UNREFERENCED,
    ROLE_NEEDED,
} role;

static role h264_role(rf_cursor unit)
{
    unsigned header = rf_take_u8(&unit), type = header & 31;
    if (type == 7 || type == 8)
        return ROLE_SETUP;
    if (type == 1 && !(header & 0x60))
        return ROLE_UNREFERENCED;
    return type == 6 || type == 9 || type == 12 ? ROLE_NONE : ROLE_NEEDED; /* SEI, AUD, filler */
}

/* A picture that its own temporal layer does not refer to may still serve a higher one. */
static role hevc_role(rf_cursor unit, unsigned layers)
{
    unsigned type = rf_take_u8(&unit) >> 1 & 63, layer = rf_take_u8(&unit) & 7;
    if (type >= 32 && type <= 34)
        return ROLE_SETUP;
    if (type <= 8 && type % 2 == 0 && layers && layer == layers)
        return ROLE_UNREFERENCED;
    return type == 35 || (type >= 38 && type <= 40) ? ROLE_NONE : ROLE_NEEDED;
}

rf_packet_traits rf_video_packet_traits(const rf_video_decoder *decoder, rf_bytes packet)
{
    uint32_t codec = decoder->params.codec;
    bool is_hevc = codec == AV_CODEC_ID_HEVC;
    if (codec == AV_CODEC_ID_AV1 || codec == AV_CODEC_ID_VP9)
        return (rf_packet_traits){0}; /* each key frame brings all of its set-up */
    size_t sizes_at = is_hevc ? 21 : 4;
    if ((!is_hevc && codec != AV_CODEC_ID_H264) || decoder->params.setup_bytes <= sizes_at ||
        decoder->setup[0] != 1)
        return (rf_packet_traits){.changes_setup = true};

    unsigned roles = 0, sizes = decoder->setup[sizes_at];
    rf_cursor c = rf_cursor_over(packet.data, packet.size);
    while (c.left) {
        uint64_t size = 0;
        for (unsigned i = 0; i <= (sizes & 3); i++)
            size = size << 8 | rf_take_u8(&c);
        rf_cursor unit = rf_take_cursor(&c, size);
        roles |= 1u << (is_hevc ? hevc_role(unit, sizes >> 3 & 7) : h264_role(unit));
    }
    return (rf_packet_traits){.is_unreferenced = !c.failed && (roles & ~(1u << ROLE_NONE)) ==
                                                                  1u << ROLE_UNREFERENCED,
                              .changes_setup = roles & 1u << ROLE_SETUP};
}
