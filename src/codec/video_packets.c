#include "codec/video_packets.h"

#include <libavcodec/avcodec.h>

#include "base/cursor.h"
#include "os/system.h"

#define START_CODE "\0\0\1"
#define START_CODE_BYTES 3

uint32_t rf_video_codec_named(rf_bytes name)
{
    static const struct {
        const char *name;
        uint32_t codec;
    } codecs[] = {{"h264", AV_CODEC_ID_H264},
                  {"h265", AV_CODEC_ID_HEVC},
                  {"hevc", AV_CODEC_ID_HEVC},
                  {"vp9", AV_CODEC_ID_VP9},
                  {"av1", AV_CODEC_ID_AV1}};
    for (size_t i = 0; i < RF_COUNT_OF(codecs); i++)
        if (name.size == strlen(codecs[i].name) &&
            memcmp(name.data, codecs[i].name, name.size) == 0)
            return codecs[i].codec;
    return 0;
}

rf_video_params rf_bare_video_params(uint32_t codec, uint32_t width, uint32_t height)
{
    return (rf_video_params){
        .codec = codec, .width = width, .height = height, .matrix = AVCOL_SPC_UNSPECIFIED};
}

/* Of the bytes before the next start code. */
static size_t distance_to_start(rf_cursor c)
{
    const uint8_t *next = c.left ? rf_os_search(c.at, c.left, START_CODE, START_CODE_BYTES) : NULL;
    return next ? (size_t)(next - c.at) : c.left;
}

static bool next_unit(rf_cursor *packet, rf_cursor *unit)
{
    rf_take(packet, distance_to_start(*packet) + START_CODE_BYTES);
    *unit = rf_take_cursor(packet, distance_to_start(*packet));
    return !packet->failed;
}

static unsigned unit_marks(uint32_t codec, rf_cursor unit)
{
    unsigned header = rf_take_u8(&unit), key = RF_PACKET_HAS_FRAME | RF_PACKET_IS_KEY;
    bool is_hevc = codec == AV_CODEC_ID_HEVC;
    unsigned type = is_hevc ? header >> 1 & 63 : header & 31;
    if (is_hevc ? type >= 32 && type <= 34 : type == 7 || type == 8)
        return RF_PACKET_HAS_SETUP;
    if (is_hevc ? type >= 16 && type <= 21 : type == 5)
        return key;
    return !unit.failed && (is_hevc ? type < 16 : type >= 1 && type <= 4) ? RF_PACKET_HAS_FRAME : 0;
}

/* A sequence header need not come with a key frame, so the first frame's header is looked at. */
static unsigned av1_marks(rf_cursor packet)
{
    bool has_sequence = false, is_still = false;
    while (packet.left) {
        unsigned header = rf_take_u8(&packet), type = header >> 3 & 15;
        rf_take(&packet, header >> 2 & 1);
        rf_cursor unit =
            rf_take_cursor(&packet, header & 2 ? rf_take_varint(&packet) : packet.left);
        unsigned first = rf_take_u8(&unit);
        has_sequence |= type == 1;
        is_still |= type == 1 && first & 8;
        if (type == 3 || type == 6)
            return RF_PACKET_HAS_FRAME | RF_PACKET_SETS_UP_ITSELF |
                   (has_sequence && (is_still || first >> 4 == 1) ? RF_PACKET_IS_KEY : 0);
    }
    return 0;
}

static unsigned vp9_marks(rf_cursor packet)
{
    unsigned first = rf_take_u8(&packet), has_wide_profile = (first & 0x30) == 0x30;
    bool is_key = !(first << has_wide_profile & 0x0c);
    return first >> 6 != 2
               ? 0
               : RF_PACKET_HAS_FRAME | RF_PACKET_SETS_UP_ITSELF | (is_key ? RF_PACKET_IS_KEY : 0);
}

unsigned rf_packet_marks_of(uint32_t codec, rf_bytes packet)
{
    rf_cursor rest = rf_cursor_over(packet.data, packet.size), unit;
    if (codec == AV_CODEC_ID_AV1 || codec == AV_CODEC_ID_VP9)
        return codec == AV_CODEC_ID_AV1 ? av1_marks(rest) : vp9_marks(rest);
    unsigned marks = 0;
    while (codec && next_unit(&rest, &unit)) {
        marks |= unit_marks(codec, unit);
        if (marks == RF_PACKET_HAS_SETUP)
            marks |= RF_PACKET_SETS_UP_ITSELF;
    }
    return marks;
}

bool rf_packet_copy_setup(uint32_t codec, rf_bytes packet, rf_byte_vec *out)
{
    bool ok = true;
    for (rf_cursor rest = rf_cursor_over(packet.data, packet.size), unit;
         ok && next_unit(&rest, &unit);)
        if (unit_marks(codec, unit) == RF_PACKET_HAS_SETUP)
            ok = RF_VEC_APPEND(*out, START_CODE, START_CODE_BYTES) &&
                 RF_VEC_APPEND(*out, unit.at, unit.left);
    return ok;
}
