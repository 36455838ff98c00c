/* Reads the table of an MP4's first video track from its moov box. */
#include <inttypes.h>

#include <libavcodec/codec_id.h>
#include <libavutil/mathematics.h>
#include <libavutil/pixfmt.h>

#include "format/video/table.h"

#define MOST_TOP_BOXES 64 /* before moov; a file with more is left to libavformat */
#define MOST_EDITS 64
#define ENTRY_HEAD_BYTES 78 /* of a sample description, before its boxes */
#define NO_BOX ((rf_cursor){.failed = true})

static rf_status damaged(const char *box, rf_error *err)
{
    return rf_fail(err, RF_ERR_CORRUPT, "the MP4's %s box is missing or damaged", box);
}

static uint32_t take_be16(rf_cursor *c)
{
    return __builtin_bswap16(rf_take_u16(c));
}

/* Reads a box's header, and returns the size of its content. A size of 0 means all that is left. */
static uint64_t take_header(rf_cursor *c, uint64_t left, const uint8_t **type)
{
    uint64_t size = rf_take_be32(c), header = size == 1 ? 16 : 8;
    *type = rf_take(c, 4);
    size = size == 1 ? rf_take_be64(c) : size ? size : left;
    c->failed |= size < header;
    return rf_sub(size, header);
}

/* Steps past the next box of this type, and returns its content. */
static rf_cursor take_box(rf_cursor *c, const char *wanted)
{
    while (c->left) {
        const uint8_t *type;
        uint64_t size = take_header(c, c->left, &type);
        rf_cursor content = rf_take_cursor(c, size);
        if (!c->failed && memcmp(type, wanted, 4) == 0)
            return content;
    }
    return NO_BOX;
}

static rf_cursor child(rf_cursor parent, const char *type)
{
    return take_box(&parent, type);
}

/* The entries of a box that has a version and a count, checked to be all there. */
static rf_cursor entries(rf_cursor box, size_t entry_bytes)
{
    rf_take(&box, 4);
    uint64_t count = rf_take_be32(&box);
    return rf_take_cursor(&box, count * entry_bytes);
}

static rf_status find_moov(rf_index_reader *index, rf_video_bytes file, rf_cursor *moov,
                           rf_error *err)
{
    uint64_t at = 0;
    for (int boxes = 0; boxes < MOST_TOP_BOXES; boxes++) {
        rf_cursor c;
        const uint8_t *type;
        uint64_t left = rf_sub(file.size, at), got = rf_min(left, 16);
        RF_TRY(rf_index_get(index, file.source, file.offset + rf_min(at, file.size), got, &c, err));
        uint64_t size = take_header(&c, left, &type);
        if (!boxes && (c.failed || memcmp(type, "ftyp", 4) != 0)) {
            if (!file.offset)
                RF_TRY(rf_index_refuse_placeholder(index, file.source, err));
            return RF_DECLINED;
        }
        at += got - c.left;
        if (c.failed || !rf_within(at, size, file.size))
            return rf_fail(err, RF_ERR_TRUNCATED,
                           "the MP4 ends before its moov box does: it is truncated, or its writer "
                           "never finished");
        if (memcmp(type, "moov", 4) == 0)
            return rf_index_get(index, file.source, file.offset + at, size, moov, err);
        at += size;
    }
    return RF_DECLINED;
}

/* A muxer that joins videos may give each a description. The first stands for all, if they are of
 * one type and have the same `setup` box. */
static bool are_alike(rf_cursor entries, uint32_t count, const char *type, const char *setup)
{
    rf_cursor first = NO_BOX;
    for (uint32_t i = 0; i < count; i++) {
        rf_cursor entry = take_box(&entries, type);
        if (!rf_take(&entry, ENTRY_HEAD_BYTES))
            return false;
        rf_cursor own = setup ? child(entry, setup) : NO_BOX;
        first = i ? first : own;
        if (own.left != first.left || (own.left && memcmp(own.at, first.at, own.left) != 0))
            return false;
    }
    return true;
}

static rf_status read_description(rf_cursor box, rf_video_draft *draft, rf_error *err)
{
    static const struct {
        const char *type, *setup;
        enum AVCodecID codec;
        bool is_in_band; /* each key frame brings its own set-up */
    } known[] = {{.type = "avc1", .setup = "avcC", .codec = AV_CODEC_ID_H264},
                 {.type = "avc3", .setup = "avcC", .codec = AV_CODEC_ID_H264},
                 {.type = "hvc1", .setup = "hvcC", .codec = AV_CODEC_ID_HEVC},
                 {.type = "hev1", .setup = "hvcC", .codec = AV_CODEC_ID_HEVC},
                 {"av01", "av1C", AV_CODEC_ID_AV1, true},
                 {"vp09", "vpcC", AV_CODEC_ID_VP9, true}};
    rf_take(&box, 4);
    uint32_t count = rf_take_be32(&box);
    if (box.failed || !count)
        return damaged("stsd", err);
    size_t k = 0;
    while (k < RF_COUNT_OF(known) && child(box, known[k].type).failed)
        k++;
    if (count > 1 &&
        (k == RF_COUNT_OF(known) ||
         !are_alike(box, count, known[k].type, known[k].is_in_band ? NULL : known[k].setup)))
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "a video with %u sample descriptions that differ is not supported", count);
    if (k == RF_COUNT_OF(known))
        return RF_DECLINED;
    rf_cursor entry = child(box, known[k].type);
    rf_video_params *params = &draft->params;
    rf_take(&entry, 24);
    params->codec = known[k].codec;
    params->width = take_be16(&entry);
    params->height = take_be16(&entry);
    params->matrix = AVCOL_SPC_UNSPECIFIED;
    rf_take(&entry, 50);
    rf_cursor colour = child(entry, "colr"), setup = child(entry, known[k].setup);
    const uint8_t *kind = rf_take(&colour, 4);
    if (kind && memcmp(kind, "ncl", 3) == 0 && rf_take(&colour, 4)) {
        uint32_t matrix = take_be16(&colour);
        params->matrix = matrix < AVCOL_SPC_NB ? matrix : AVCOL_SPC_UNSPECIFIED;
        if (kind[3] == 'x')
            params->range = rf_take_u8(&colour) >> 7 ? AVCOL_RANGE_JPEG : AVCOL_RANGE_MPEG;
    }
    if (params->codec == AV_CODEC_ID_VP9) /* its frames say all that vpcC does */
        return RF_OK;
    if (setup.failed || setup.left > RF_MIB(16))
        return damaged(known[k].setup, err);
    return RF_VEC_APPEND(draft->setup, setup.at, setup.left) ? RF_OK : rf_no_memory(err);
}

static rf_status read_sizes(rf_cursor box, uint64_t file_bytes, rf_video_draft *draft,
                            rf_error *err)
{
    rf_take(&box, 4);
    uint32_t each = rf_take_be32(&box);
    uint64_t count = rf_take_be32(&box);
    if (box.failed || (each ? count * each > file_bytes : count * 4 > box.left))
        return damaged("stsz", err);
    if (count > RF_MAX_VIDEO_FRAMES)
        return rf_fail(err, RF_ERR_UNSUPPORTED, "%" PRIu64 " frames are over the limit of 2^24",
                       count);
    if (!RF_VEC_APPEND(draft->packets, NULL, count))
        return rf_no_memory(err);
    for (size_t p = 0; p < count; p++)
        draft->packets.items[p] =
            (rf_packet){.size = each ? each : rf_take_be32(&box), .key = RF_NO_KEY};
    return RF_OK;
}

static rf_status read_offsets(rf_cursor table, rf_video_draft *draft, rf_error *err)
{
    bool is_wide = child(table, "stco").failed;
    rf_cursor chunks = entries(child(table, is_wide ? "co64" : "stco"), is_wide ? 8 : 4);
    rf_cursor runs = entries(child(table, "stsc"), 12);
    uint64_t next_run = rf_take_be32(&runs), per_chunk = 0;
    size_t p = 0;
    for (uint64_t chunk = 1; chunks.left; chunk++) {
        if (chunk == next_run) {
            per_chunk = rf_take_be32(&runs);
            rf_take(&runs, 4);
            next_run = runs.left ? rf_take_be32(&runs) : 0;
        }
        uint64_t at = is_wide ? rf_take_be64(&chunks) : rf_take_be32(&chunks);
        for (uint64_t i = 0; i < per_chunk && p < draft->packets.count; i++, p++) {
            draft->packets.items[p].offset = rf_min(at, RF_PACKET_HELD - 1);
            at = rf_add(at, draft->packets.items[p].size);
        }
    }
    return p == draft->packets.count ? RF_OK : damaged("stsc or stco", err);
}

/* The next value of a list of counts and values. */
static uint32_t take_repeated(rf_cursor *runs, uint32_t *left, uint32_t *value)
{
    while (!*left && !runs->failed) {
        *left = rf_take_be32(runs);
        *value = rf_take_be32(runs);
    }
    *left -= *left != 0;
    return *value;
}

static rf_status read_times(rf_cursor table, rf_video_draft *draft, rf_error *err)
{
    rf_cursor steps = entries(child(table, "stts"), 8), shifts = entries(child(table, "ctts"), 8);
    bool has_shifts = !child(table, "ctts").failed, has_keys = !child(table, "stss").failed;
    uint32_t steps_left = 0, step = 0, shifts_left = 0, shift = 0;
    int64_t decoded_at = 0;
    for (uint32_t p = 0; p < draft->packets.count; p++) {
        rf_packet *packet = &draft->packets.items[p];
        packet->time = decoded_at + (int32_t)take_repeated(&shifts, &shifts_left, &shift);
        packet->key = has_keys ? RF_NO_KEY : p;
        decoded_at += take_repeated(&steps, &steps_left, &step);
    }
    if (draft->packets.count && (steps.failed || (has_shifts && shifts.failed)))
        return damaged("stts or ctts", err);
    rf_cursor keys = entries(child(table, "stss"), 4);
    if (has_keys && !keys.left && draft->packets.count) /* as FFmpeg reads an empty list */
        draft->packets.items[0].key = 0;
    while (keys.left) {
        uint32_t p = rf_take_be32(&keys) - 1;
        if (p >= draft->packets.count)
            return damaged("stss", err);
        draft->packets.items[p].key = p;
    }
    return has_keys && keys.failed ? damaged("stss", err) : RF_OK;
}

/* Of an mvhd or mdhd box. */
static int64_t time_scale(rf_cursor box)
{
    rf_take(&box, rf_take_u8(&box) == 1 ? 19 : 11);
    return rf_take_be32(&box);
}

static rf_status read_edits(rf_cursor moov, rf_cursor track, rf_video_draft *draft, rf_error *err)
{
    rf_cursor box = child(child(track, "edts"), "elst");
    bool is_wide = box.left && *box.at == 1;
    rf_cursor edits = entries(box, is_wide ? 20 : 12);
    int64_t movie_scale = time_scale(child(moov, "mvhd"));
    int64_t track_scale = time_scale(child(child(track, "mdia"), "mdhd"));
    draft->tick = track_scale ? 1 / (double)track_scale : 0;
    if (!box.failed && edits.failed)
        return damaged("elst", err);
    while (edits.left) {
        int64_t length = is_wide ? (int64_t)rf_take_be64(&edits) : rf_take_be32(&edits);
        int64_t from = is_wide ? (int64_t)rf_take_be64(&edits) : (int32_t)rf_take_be32(&edits);
        rf_take(&edits, 4);
        if (from < 0) /* a pause, in which nothing is shown */
            continue;
        if (length < 0 || !movie_scale || !track_scale || draft->edits.count == MOST_EDITS)
            return damaged("elst", err);
        uint64_t ticks =
            length ? (uint64_t)av_rescale(length, track_scale, movie_scale) : INT64_MAX;
        rf_edit edit = {from, (int64_t)rf_min(rf_add((uint64_t)from, ticks), INT64_MAX)};
        if (!RF_VEC_APPEND(draft->edits, &edit, 1))
            return rf_no_memory(err);
    }
    static const rf_edit all = {INT64_MIN, INT64_MAX};
    return draft->edits.count || RF_VEC_APPEND(draft->edits, &all, 1) ? RF_OK : rf_no_memory(err);
}

/* Of a tkhd or mvhd box, whose matrix comes so far after the version if that is 0. */
static rf_display_matrix read_matrix(rf_cursor header, size_t skip)
{
    rf_take(&header, rf_take_u8(&header) == 1 ? skip + 12 : skip);
    double values[5];
    for (size_t i = 0; i < RF_COUNT_OF(values); i++)
        values[i] = (int32_t)rf_take_be32(&header);
    rf_display_matrix m = {values[0], values[1], values[3], values[4]};
    return m.a * m.d != m.b * m.c ? m : (rf_display_matrix){.a = 1, .d = 1};
}

static uint32_t read_orientation(rf_cursor moov, rf_cursor track)
{
    rf_display_matrix t = read_matrix(child(track, "tkhd"), 39),
                      m = read_matrix(child(moov, "mvhd"), 35);
    return rf_orientation_of((rf_display_matrix){t.a * m.a + t.b * m.c, t.a * m.b + t.b * m.d,
                                                 t.c * m.a + t.d * m.c, t.c * m.b + t.d * m.d});
}

/* From HEVC's or AV1's set-up box. FFmpeg decodes H.264's grey as colour. */
static uint32_t read_grey_bits(const rf_video_draft *draft)
{
    const uint8_t *setup = draft->setup.items;
    if (draft->params.codec == AV_CODEC_ID_HEVC && draft->setup.count > 17 && !(setup[16] & 3) &&
        setup[17] & 7)
        return 8U + (setup[17] & 7U);
    if (draft->params.codec == AV_CODEC_ID_AV1 && draft->setup.count > 2 &&
        (setup[2] & 0x50) == 0x50)
        return setup[2] & 0x20 ? 12 : 10;
    return 0;
}

static bool is_video(rf_cursor track)
{
    rf_cursor handler = child(child(track, "mdia"), "hdlr");
    return rf_take(&handler, 8) && rf_take_magic(&handler, "vide");
}

rf_status rf_mp4_read(rf_index_reader *index, rf_video_bytes file, rf_video_draft *draft,
                      rf_error *err)
{
    rf_cursor moov;
    RF_TRY(find_moov(index, file, &moov, err));
    rf_cursor rest = moov, track;
    do
        track = take_box(&rest, "trak");
    while (!track.failed && !is_video(track));
    if (track.failed)
        return rf_fail(err, RF_ERR_FORMAT, "the MP4 has no video track");
    rf_cursor table = child(child(child(track, "mdia"), "minf"), "stbl");
    if (!child(moov, "mvex").failed || !child(table, "stz2").failed)
        return RF_DECLINED;
    RF_TRY(read_description(child(table, "stsd"), draft, err));
    draft->params.orientation = read_orientation(moov, track);
    draft->grey_bits = read_grey_bits(draft);
    RF_TRY(read_sizes(child(table, "stsz"), file.size, draft, err));
    RF_TRY(read_offsets(table, draft, err));
    RF_TRY(read_times(table, draft, err));
    return read_edits(moov, track, draft, err);
}
