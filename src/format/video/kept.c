/* A scan's result as bytes, for the index folder: a header, the packets, the set-up data and the
 * packets that are held. */
#include <math.h>

#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>

#include "cache/index_folder.h"
#include "format/video/table.h"
#include "io/identity.h"

/* Raise it when a scan would give another result, or the bytes change. */
#define VERSION 1

typedef struct header {
    rf_video_params params;
    uint32_t grey_bits;
    double tick;
    uint64_t packets, held_bytes;
} header;

typedef struct scan {
    rf_plan *plan;
    rf_video_bytes file;
} scan;

static rf_status make(void *user, rf_byte_vec *out, rf_error *err)
{
    const scan *s = user;
    rf_video_draft draft = {0};
    rf_status status = rf_video_scan(s->plan, s->file, &draft, err);
    header head = {draft.params, draft.grey_bits, draft.tick, draft.packets.count,
                   draft.held.count};
    head.params.setup_bytes = (uint32_t)draft.setup.count;
    if (status == RF_OK &&
        !(RF_VEC_APPEND(*out, &head, sizeof head) &&
          RF_VEC_APPEND(*out, draft.packets.items, draft.packets.count * sizeof(rf_packet)) &&
          RF_VEC_APPEND(*out, draft.setup.items, draft.setup.count) &&
          RF_VEC_APPEND(*out, draft.held.items, draft.held.count)))
        status = rf_no_memory(err);
    rf_video_draft_clear(&draft);
    return status;
}

rf_status rf_video_draft_parse(rf_cursor bytes, rf_video_draft *draft, rf_error *err)
{
    header head = {0};
    const uint8_t *start = rf_take(&bytes, sizeof head);
    if (start)
        memcpy(&head, start, sizeof head);
    const uint8_t *packets = rf_take(&bytes, rf_mul(head.packets, sizeof(rf_packet)));
    const uint8_t *setup = rf_take(&bytes, head.params.setup_bytes),
                  *held = rf_take(&bytes, head.held_bytes);
    bool is_sound = !bytes.failed && !bytes.left && head.packets <= RF_MAX_VIDEO_FRAMES &&
                    head.params.orientation < RF_ORIENTATIONS && head.grey_bits <= 16;
    if (is_sound && !(RF_VEC_APPEND(draft->packets, packets, head.packets) &&
                      RF_VEC_APPEND(draft->setup, setup, head.params.setup_bytes) &&
                      RF_VEC_APPEND(draft->held, held, head.held_bytes) &&
                      RF_VEC_APPEND(draft->edits, (&(rf_edit){INT64_MIN, RF_NOT_SHOWN}), 1)))
        return rf_no_memory(err);
    for (size_t p = 0; is_sound && p < draft->packets.count; p++) {
        const rf_packet *packet = &draft->packets.items[p];
        is_sound = (packet->key == p || packet->key == RF_NO_KEY) &&
                   (!(packet->offset & RF_PACKET_HELD) ||
                    rf_within(packet->offset & ~RF_PACKET_HELD, packet->size, head.held_bytes));
    }
    draft->params = head.params;
    draft->tick = head.tick;
    draft->grey_bits = head.grey_bits;
    return is_sound ? RF_OK
                    : rf_fail(err, RF_ERR_CORRUPT, "its table in the index folder is damaged");
}

bool rf_video_info_take(rf_cursor *bytes, rf_video_info *out)
{
    const uint8_t *start = rf_take(bytes, sizeof *out);
    if (!start)
        return false;
    memcpy(out, start, sizeof *out);
    uint64_t pixels = (uint64_t)out->params.width * out->params.height;
    return pixels && pixels <= RF_MAX_ROW_BYTES / 3 && out->params.orientation < RF_ORIENTATIONS &&
           out->grey_bits <= 16 && rf_max(out->frames, out->longest_gop) <= RF_MAX_VIDEO_FRAMES &&
           out->fps >= 0 && out->mean_fps >= 0 && isfinite(out->fps + out->mean_fps);
}

rf_status rf_video_scan_once(rf_plan *plan, rf_video_bytes file, rf_video_draft *draft,
                             rf_error *err)
{
    rf_digest key = {0};
    rf_digest_text(&key, "video");
    const uint64_t numbers[] = {VERSION, avformat_version(), avcodec_version(), file.offset,
                                file.size};
    rf_digest_bytes(&key, numbers, sizeof numbers);
    rf_status status = rf_source_identify(plan->index, file.source, &key, err);
    bool has_identity = status != RF_ABSENT;
    RF_TRY(has_identity ? status : RF_OK);
    RF_TRY(rf_index_block(plan->index));
    rf_byte_vec bytes = {0};
    scan s = {plan, file};
    status = has_identity ? rf_index_folder_get(key, make, &s, plan->index->cancelled, &bytes, err)
                          : make(&s, &bytes, err);
    if (status == RF_OK)
        status = rf_video_draft_parse(rf_cursor_over(bytes.items, bytes.count), draft, err);
    rf_free(bytes.items);
    return status;
}
