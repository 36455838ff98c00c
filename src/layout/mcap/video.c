/* A topic whose messages are packets of video, each with one frame. A unit is the wanted frames of
 * one GOP. Its ranges are the message with the GOP's parameter sets, and then its packets. */
#include <inttypes.h>

#include "codec/video_packets.h"
#include "layout/mcap/mcap.h"

#define MOST_SIDE 8192
#define LEAST_SHARED_PASS 4

typedef struct packets_column {
    rf_topic_column base;
    rf_video_params params;
    uint64_t stream;
} packets_column;

/* Leaves only the frames that can be decoded. Parameter sets may come in any earlier message. */
rf_status rf_topic_find_gops(rf_topic *topic, rf_error *err)
{
    rf_mcap_message setup = {0};
    size_t kept = 0;
    for (size_t i = 0; i < topic->messages.count; i++) {
        rf_mcap_message m = topic->messages.items[i];
        bool needs_setup = !(m.video & RF_PACKET_SETS_UP_ITSELF);
        rf_topic_gop gop = {kept, needs_setup ? setup : (rf_mcap_message){0}};
        if (m.video & RF_PACKET_IS_KEY && (setup.size || !needs_setup) &&
            !RF_VEC_APPEND(topic->gops, &gop, 1))
            return rf_no_memory(err);
        if (m.video & RF_PACKET_HAS_SETUP)
            setup = m;
        /* One that is no packet at all stays, so that the frames which need it fail. */
        if (topic->gops.count && (m.video & RF_PACKET_HAS_FRAME || !m.video))
            topic->messages.items[kept++] = m;
    }
    if (!kept)
        return rf_fail(err, RF_ERR_UNSUPPORTED, "it has no key frame of H.264, HEVC, VP9 or AV1");
    topic->messages.count = kept;
    return RF_OK;
}

static const rf_topic_gop *gop_with(const rf_topic *topic, uint64_t row)
{
    size_t low = 0;
    for (size_t high = topic->gops.count; high - low > 1;)
        *(topic->gops.items[(low + high) / 2].first <= row ? &low : &high) = (low + high) / 2;
    return &topic->gops.items[low];
}

static rf_status add_unit(const packets_column *c, rf_rows rows, rf_plan *plan, rf_error *err)
{
    const rf_topic *topic = c->base.topic;
    const rf_topic_gop *gop = gop_with(topic, rf_row(rows, 0));
    uint64_t packets = rf_row(rows, rows.count - 1) - gop->first + 1;
    /* A miss must not leave some of a unit's ranges in the plan. */
    for (int adds = 0; adds < 2; adds++) {
        bool missed = false;
        for (uint64_t i = 0; i <= packets && !plan->index->wanted; i++) {
            const rf_mcap_message *m = i ? &topic->messages.items[gop->first + i - 1] : &gop->setup;
            rf_range range = {0};
            if (m->size)
                RF_TRY(rf_note_miss(rf_topic_find_data(topic, m, plan, &range, err), &missed));
            if (adds)
                RF_TRY(rf_plan_range(plan, range, err));
        }
        if (missed || plan->index->wanted)
            return RF_AGAIN;
    }
    rf_unit unit = {.column = &c->base.column,
                    .rows = rows,
                    .scratch_bytes = c->base.column.rgb_bytes,
                    .extra_rows = packets - rows.count,
                    .pass = packets >= LEAST_SHARED_PASS ? gop->first + 1 : 0,
                    .tag = gop->first};
    return rf_plan_unit(plan, unit, err);
}

static rf_status locate(const rf_column *column, rf_rows rows, rf_plan *plan, rf_error *err)
{
    const packets_column *c = (const packets_column *)column;
    bool missed = false;
    for (size_t first = 0, end = 1; first < rows.count && !plan->index->wanted; first = end++) {
        const rf_topic_gop *gop = gop_with(c->base.topic, rf_row(rows, first));
        while (end < rows.count && gop_with(c->base.topic, rf_row(rows, end)) == gop)
            end++;
        plan->blame = &rows.ids[first];
        RF_TRY(rf_note_miss(add_unit(c, rf_rows_between(rows, first, end), plan, err), &missed));
    }
    return missed || plan->index->wanted ? RF_AGAIN : RF_OK;
}

/* A GOP's first packet, with the parameter sets of `setup` before it. That may be empty. */
static rf_status send_key(rf_video_decoder *decoder, const rf_topic *topic, uint32_t codec,
                          rf_cursor setup, rf_video_packet key, rf_error *err)
{
    if (!setup.left)
        return rf_video_send(decoder, key, err);
    rf_bytes earlier;
    RF_TRY(rf_message_bytes(&topic->schema, setup, "data", NULL, &earlier, err));
    rf_byte_vec both = {0};
    bool ok = rf_packet_copy_setup(codec, earlier, &both) &&
              RF_VEC_APPEND(both, key.bytes.data, key.bytes.size);
    key.bytes = (rf_bytes){both.items, both.count};
    rf_status status = ok ? rf_video_send(decoder, key, err) : rf_no_memory(err);
    rf_free(both.items);
    return status;
}

typedef struct pass {
    uint64_t next; /* the row whose frame must come out next */
    size_t delivered;
} pass;

static rf_status deliver_frames(const rf_decode *work, rf_video_decoder *decoder, pass *p,
                                rf_error *err)
{
    rf_rows rows = work->unit->rows;
    rf_sink *sink = work->sink;
    int64_t stamp;
    rf_status status;
    while ((status = rf_video_receive(decoder, &stamp, err)) == RF_OK) {
        uint64_t row = (uint64_t)stamp;
        if (row != p->next++)
            return rf_fail(err, RF_ERR_UNSUPPORTED,
                           "the video has B-frames or lost frames, so a message's frame is not "
                           "that of its time");
        bool is_wanted = p->delivered < rows.count && row == rf_row(rows, p->delivered);
        if (!is_wanted && !rf_sink_would_take(sink, work->unit, row))
            continue;
        rf_video_frame frame;
        rf_decoded decoded = {.frame = &frame};
        RF_TRY(rf_video_last_frame(decoder, &frame, err));
        if (!sink->ops->takes_video_frames) {
            RF_TRY(rf_video_to_rgb(work->codecs, &frame, RF_WHOLE_IMAGE, work->scratch, err));
            decoded = (rf_decoded){.data = work->scratch};
        }
        if (is_wanted)
            sink->ops->row(sink, &rows.ids[p->delivered++], decoded);
        else
            sink->ops->offer(sink, work->unit, row, decoded);
    }
    return status == RF_ABSENT ? RF_OK : status;
}

static rf_cursor data_of(const rf_range *range)
{
    return rf_cursor_over(range->data, range->size);
}

static rf_status decode(const rf_decode *work, rf_error *err)
{
    const packets_column *c = (const packets_column *)work->unit->column;
    const rf_topic *topic = c->base.topic;
    rf_video_decoder *decoder;
    pass p = {.next = work->unit->tag};
    RF_TRY(rf_video_begin(work->codecs, &c->params, (const uint8_t *)"", c->stream, &decoder, err));
    for (size_t i = 0; i + 1 < work->unit->range_count; i++) {
        rf_video_packet packet = {
            .stamp = (int64_t)(work->unit->tag + i), .is_key = !i, .is_wanted = true};
        RF_TRY(rf_message_bytes(&topic->schema, data_of(&work->ranges[i + 1]), "data", NULL,
                                &packet.bytes, err));
        rf_status status =
            i ? rf_video_send(decoder, packet, err)
              : send_key(decoder, topic, c->params.codec, data_of(work->ranges), packet, err);
        if (status == RF_DECLINED)
            return rf_fail(err, RF_ERR_CORRUPT, "the video is damaged: a packet is empty");
        RF_TRY(status);
        ++*work->frames;
        RF_TRY(deliver_frames(work, decoder, &p, err));
    }
    RF_TRY(rf_video_drain(decoder, err));
    RF_TRY(deliver_frames(work, decoder, &p, err));
    if (p.delivered < work->unit->rows.count)
        return rf_fail(err, RF_ERR_CORRUPT, "the video is damaged: its packet gives no frame");
    return RF_OK;
}

static rf_status identify(const rf_column *column, uint64_t row, rf_plan *plan, rf_digest *digest,
                          rf_error *err)
{
    rf_video_identify_decoders(digest);
    return rf_topic_identify(column, row, plan, digest, err);
}

static void describe(const rf_column *column, rf_text *text)
{
    rf_text_add(text, "%s video, up to %" PRIu64 " frames to a key frame, ",
                rf_video_codec_name(((const packets_column *)column)->params.codec),
                column->key_interval);
    rf_topic_describe(column, text);
}

/* Only decoding tells the size. */
static rf_status measure(const rf_opener *o, const rf_topic *topic, rf_cursor example,
                         rf_cursor setup, rf_video_params *params)
{
    rf_bytes format;
    rf_video_packet key = {.is_key = true, .is_wanted = true};
    rf_video_decoder *decoder;
    RF_TRY(rf_message_bytes(&topic->schema, example, "format", NULL, &format, o->err));
    RF_TRY(rf_message_bytes(&topic->schema, example, "data", NULL, &key.bytes, o->err));
    *params = rf_bare_video_params(rf_video_codec_named(format), MOST_SIDE, MOST_SIDE);
    RF_TRY(rf_video_begin(o->plan->codecs, params, (const uint8_t *)"", rf_unique_id(), &decoder,
                          o->err));
    rf_status status = send_key(decoder, topic, params->codec, setup, key, o->err);
    if (status == RF_OK)
        status = rf_video_drain(decoder, o->err);
    if (status == RF_OK)
        status = rf_video_receive(decoder, &(int64_t){0}, o->err);
    if (status > 0)
        return rf_fail(o->err, RF_ERR_CORRUPT, "its first key frame gives no picture");
    if (status == RF_OK)
        rf_video_frame_size(decoder, &params->width, &params->height);
    return status;
}

/* A pass holds all the chunks that its GOP lies in. */
static void note_costs(packets_column *c)
{
    const rf_topic *topic = c->base.topic;
    rf_column *column = &c->base.column;
    uint64_t most_bytes = 0;
    for (size_t g = 0; g < topic->gops.count; g++) {
        uint64_t first = topic->gops.items[g].first, bytes = 0;
        uint64_t end = g + 1 < topic->gops.count ? topic->gops.items[g + 1].first : column->rows;
        for (const rf_mcap_message *m = &topic->messages.items[first];
             m < &topic->messages.items[end]; m++) {
            bool is_new = m == &topic->messages.items[first] || m->chunk != m[-1].chunk;
            bytes += m->chunk == RF_MCAP_IN_FILE ? m->size : is_new ? topic->read_bytes : 0;
        }
        most_bytes = rf_max(most_bytes, bytes);
        column->key_interval = rf_max(column->key_interval, end - first);
    }
    column->is_frames = column->is_costly = true;
    column->rgb_bytes = rf_video_rgb_bytes(c->params.width, c->params.height, 0);
    column->cached_bytes = column->row_bytes / 2;
    column->decoder_bytes = rf_video_decoder_bytes(&c->params);
    column->unit_bytes += column->rgb_bytes + most_bytes;
}

rf_status rf_packets_column_create(const rf_opener *o, rf_topic *topic, rf_cursor example,
                                   rf_column **out)
{
    static const rf_column_ops ops = {.locate = locate,
                                      .decode = decode,
                                      .describe = describe,
                                      .destroy = rf_topic_column_destroy,
                                      .identify = identify};
    rf_video_params params;
    rf_byte_vec setup = {0};
    const rf_mcap_message *earlier = &topic->gops.items[0].setup;
    rf_status status = earlier->size ? rf_topic_read(o, topic, earlier, &setup) : RF_OK;
    if (status == RF_OK)
        status = measure(o, topic, example, rf_cursor_over(setup.items, setup.count), &params);
    rf_free(setup.items);
    RF_TRY(status);
    packets_column *c = rf_calloc(1, sizeof *c);
    if (!c)
        return rf_no_memory(o->err);
    rf_topic_column_init(&c->base, &ops, topic, RF_UINT8,
                         (uint64_t[]){params.height, params.width, 3}, 3);
    c->params = params;
    c->stream = rf_unique_id();
    note_costs(c);
    *out = &c->base.column;
    return RF_OK;
}
