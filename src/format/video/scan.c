/* Makes the table of any other container, by having libavformat read all its packets. */
#include <libavformat/avformat.h>
#include <libavutil/avstring.h>

#include "format/video/table.h"
#include "os/system.h"

/* libavformat reads ahead of the packets that it gives, and looks at the end of some files first.
 */
#define BLOCK_BYTES RF_MIB(1)
#define BLOCKS 16
#define BUFFER_BYTES (32 << 10)
/* How far a packet may begin after the position that libavformat gives, which is its header's. */
#define HEADER_BYTES 64
#define MOST_DOUBTFUL_PACKETS 3

/* Not playlists and the like, which name other files. */
static const char containers[] = "mov,matroska,avi,mpegts,mpeg,flv,ivf,nut,ogg,asf,h264,hevc,obu";

typedef struct block {
    rf_byte_vec bytes;
    uint64_t number, used;
} block;

typedef struct scanner {
    rf_plan *plan;
    rf_video_bytes file;
    rf_video_draft *draft;
    uint64_t position;
    block blocks[BLOCKS];
    uint64_t uses;
    rf_byte_vec joined; /* bytes that span blocks */
    rf_error failure;   /* of the storage, which libavformat would take for the end */

    /* Of files that were joined end to end, in which the clock begins again. */
    int64_t shift, last_decoding_time, end_time;
    size_t doubtful; /* 1 more than a packet that is marked as damaged; else 0 */

    /* Where packets lack times. */
    rf_video_decoder *decoder;
    size_t decoded;
    int64_t shown;
    bool has_begun; /* at a key frame */
} scanner;

static const block *get_block(scanner *s, uint64_t number)
{
    block *oldest = s->blocks;
    for (block *b = s->blocks; b < s->blocks + BLOCKS; b++) {
        if (b->used && b->number == number) {
            b->used = ++s->uses;
            return b;
        }
        oldest = b->used < oldest->used ? b : oldest;
    }
    oldest->bytes.count = 0;
    oldest->number = number;
    oldest->used = ++s->uses;
    if (!RF_VEC_APPEND(oldest->bytes, NULL,
                       rf_min(BLOCK_BYTES, s->file.size - number * BLOCK_BYTES))) {
        (void)rf_no_memory(&s->failure);
        return NULL;
    }
    rf_read read = {.source = s->file.source,
                    .offset = s->file.offset + number * BLOCK_BYTES,
                    .size = oldest->bytes.count,
                    .dest = oldest->bytes.items};
    return rf_index_read(s->plan->index, read, &s->failure) == RF_OK ? oldest : NULL;
}

/* Some bytes inside the file, which last until the next call. NULL after a failure. */
static const uint8_t *get_bytes(scanner *s, uint64_t at, uint64_t size)
{
    s->joined.count = 0;
    while (s->failure.status == RF_OK && s->joined.count < size) {
        uint64_t next = at + s->joined.count, inside = next % BLOCK_BYTES;
        const block *b = get_block(s, next / BLOCK_BYTES);
        if (b && !s->joined.count && inside + size <= b->bytes.count)
            return b->bytes.items + inside;
        if (b && !RF_VEC_APPEND(s->joined, b->bytes.items + inside,
                                rf_min(size - s->joined.count, b->bytes.count - inside)))
            (void)rf_no_memory(&s->failure);
    }
    return s->failure.status == RF_OK ? s->joined.items : NULL;
}

static int on_read(void *user, uint8_t *out, int capacity)
{
    scanner *s = user;
    uint64_t size = rf_min((uint64_t)capacity, rf_sub(s->file.size, s->position));
    const uint8_t *bytes = size ? get_bytes(s, s->position, size) : NULL;
    if (!bytes)
        return size ? AVERROR(EIO) : AVERROR_EOF;
    memcpy(out, bytes, size);
    s->position += size;
    return (int)size;
}

static int64_t on_seek(void *user, int64_t offset, int whence)
{
    scanner *s = user;
    if (whence == AVSEEK_SIZE)
        return (int64_t)s->file.size;
    if ((whence & ~AVSEEK_FORCE) != SEEK_SET || offset < 0)
        return AVERROR(EINVAL);
    s->position = (uint64_t)offset;
    return offset;
}

static int refuse_open(AVFormatContext *format, AVIOContext **io, const char *url, int flags,
                       AVDictionary **options)
{
    return AVERROR(EPERM);
}

static rf_status refuse_doubtful(const scanner *s, rf_error *err)
{
    return s->doubtful
               ? rf_fail(err, RF_ERR_CORRUPT, "packet %zu is truncated or damaged", s->doubtful - 1)
               : RF_OK;
}

/* When the packet is shown. Where one file ends and another begins, MPEG-TS's counters jump, which
 * marks a packet before that as damaged. */
static rf_status time_of(scanner *s, const AVPacket *read, int64_t *out, rf_error *err)
{
    size_t number = s->draft->packets.count;
    bool has_times = read->pts != AV_NOPTS_VALUE && read->dts != AV_NOPTS_VALUE;
    if (has_times && read->flags & AV_PKT_FLAG_KEY && read->dts < s->last_decoding_time) {
        s->shift = av_sat_sub64(s->end_time, read->pts);
        s->doubtful = 0;
    }
    if (number >= s->doubtful + MOST_DOUBTFUL_PACKETS)
        RF_TRY(refuse_doubtful(s, err));
    if (read->flags & AV_PKT_FLAG_CORRUPT && !s->doubtful)
        s->doubtful = number + 1;
    *out = av_sat_add64(read->pts, s->shift);
    s->last_decoding_time = has_times ? read->dts : s->last_decoding_time;
    s->end_time = FFMAX(s->end_time, av_sat_add64(*out, FFMAX(read->duration, 1)));
    *out = read->flags & AV_PKT_FLAG_DISCARD ? RF_NOT_SHOWN : *out;
    return RF_OK;
}

static rf_status add_packet(scanner *s, const AVPacket *read, rf_error *err)
{
    rf_video_draft *draft = s->draft;
    if (draft->packets.count == RF_MAX_VIDEO_FRAMES || draft->held.count > RF_MAX_CHUNK_BYTES)
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "the video is too long for this container; "
                       "copy it to MP4 with ffmpeg -c copy");
    size_t size = (size_t)read->size;
    rf_packet packet = {.offset = RF_PACKET_HELD | draft->held.count,
                        .size = (uint32_t)size,
                        .key = read->flags & AV_PKT_FLAG_KEY ? (uint32_t)draft->packets.count
                                                             : RF_NO_KEY};
    RF_TRY(time_of(s, read, &packet.time, err));
    uint64_t at = (uint64_t)read->pos, span = rf_min(size + HEADER_BYTES, rf_sub(s->file.size, at));
    const uint8_t *near = span ? get_bytes(s, at, span) : NULL;
    const uint8_t *found = near ? rf_os_search(near, span, read->data, size) : NULL;
    if (found)
        packet.offset = at + (uint64_t)(found - near);
    else if (!RF_VEC_APPEND(draft->held, read->data, size))
        return rf_no_memory(err);
    return RF_VEC_APPEND(draft->packets, &packet, 1) ? RF_OK : rf_no_memory(err);
}

static rf_status note_order(scanner *s, rf_error *err)
{
    for (;;) {
        int64_t p;
        rf_status status = rf_video_receive(s->decoder, &p, err);
        if (status != RF_OK)
            return status == RF_ABSENT ? RF_OK : status;
        if ((uint64_t)p >= s->draft->packets.count)
            continue;
        rf_packet *packet = &s->draft->packets.items[p];
        packet->time = s->shown++;
        /* XviD marks the stand-in that follows a packed key frame as one too. */
        if (s->draft->params.codec == AV_CODEC_ID_MPEG4 && rf_video_is_predicted(s->decoder))
            packet->key = RF_NO_KEY;
    }
}

/* AVI and bare streams have no times, so only decoding tells the order of B-frames. It keeps up
 * with the packets, so that they need not be read again. */
static rf_status order_by_decoding(scanner *s, rf_error *err)
{
    rf_video_draft *draft = s->draft;
    draft->params.setup_bytes = (uint32_t)draft->setup.count;
    if (!s->decoder)
        RF_TRY(rf_video_begin(s->plan->codecs, &draft->params,
                              draft->setup.count ? draft->setup.items : (const uint8_t *)"",
                              rf_unique_id(), &s->decoder, err));
    rf_video_expect_leading(s->decoder);
    for (; s->decoded < draft->packets.count; s->decoded++) {
        rf_packet *packet = &draft->packets.items[s->decoded];
        const uint8_t *data = packet->offset & RF_PACKET_HELD
                                  ? draft->held.items + (packet->offset & ~RF_PACKET_HELD)
                                  : get_bytes(s, packet->offset, packet->size);
        if (!data)
            return rf_error_copy(err, &s->failure);
        packet->time = RF_NOT_SHOWN;
        s->has_begun |= packet->key != RF_NO_KEY;
        if (!s->has_begun)
            continue;
        rf_video_packet sent = {.bytes = {data, packet->size},
                                .stamp = (int64_t)s->decoded,
                                .is_key = packet->key != RF_NO_KEY,
                                .is_wanted = true};
        RF_TRY(rf_video_send(s->decoder, sent, err));
        RF_TRY(note_order(s, err));
    }
    return RF_OK;
}

/* Of the last packet, which has no time. Matroska gives none below 0, as of a frame that is shown
 * before the key frame at which the file was cut. */
static bool is_before_start(const scanner *s, const AVFormatContext *format)
{
    return av_match_name("matroska", format->iformat->name) && s->draft->packets.count > 1;
}

/* A packet that gave no frame is no key frame. Those right after the first key frame are of an open
 * GOP, and would be shown before it. */
static void settle_unshown(rf_video_draft *draft)
{
    size_t shown = 0;
    for (rf_packet *p = draft->packets.items; p < draft->packets.items + draft->packets.count;
         p++) {
        if (p->time != RF_NOT_SHOWN) {
            shown++;
            continue;
        }
        p->key = RF_NO_KEY;
        p->time = shown == 1 ? -1 : RF_NOT_SHOWN;
    }
}

static rf_status add_packets(scanner *s, AVFormatContext *format, int stream, rf_error *err)
{
    AVPacket *packet = av_packet_alloc();
    rf_status status = packet ? RF_OK : rf_no_memory(err);
    int code = 0;
    while (status == RF_OK && (code = av_read_frame(format, packet)) >= 0) {
        bool is_own = packet->stream_index == stream && packet->size;
        if (is_own)
            status = add_packet(s, packet, err);
        bool lacks_time = packet->pts == AV_NOPTS_VALUE && !is_before_start(s, format);
        if (status == RF_OK && is_own && (s->decoder || lacks_time))
            status = order_by_decoding(s, err);
        av_packet_unref(packet);
    }
    av_packet_free(&packet);
    RF_TRY(status);
    if (code != AVERROR_EOF)
        return rf_ffmpeg_fail(code, "the video's container is damaged", err);
    RF_TRY(refuse_doubtful(s, err));
    if (!s->decoder)
        return RF_OK;
    RF_TRY(rf_video_drain(s->decoder, err));
    RF_TRY(note_order(s, err));
    settle_unshown(s->draft);
    return RF_OK;
}

static uint32_t orientation_of(const AVStream *stream)
{
#if LIBAVFORMAT_VERSION_MAJOR >= 61
    const AVPacketSideData *side =
        av_packet_side_data_get(stream->codecpar->coded_side_data,
                                stream->codecpar->nb_coded_side_data, AV_PKT_DATA_DISPLAYMATRIX);
    const int32_t *matrix = side ? (const int32_t *)side->data : NULL;
#else
    const int32_t *matrix =
        (const int32_t *)av_stream_get_side_data(stream, AV_PKT_DATA_DISPLAYMATRIX, NULL);
#endif
    return matrix
               ? rf_orientation_of((rf_display_matrix){matrix[0], matrix[1], matrix[3], matrix[4]})
               : 0;
}

static rf_status read_stream(scanner *s, AVFormatContext *format, rf_error *err)
{
    int code = avformat_find_stream_info(format, NULL);
    if (code < 0)
        return rf_ffmpeg_fail(code, "the video's container is damaged", err);
    int stream = av_find_best_stream(format, AVMEDIA_TYPE_VIDEO, -1, -1, NULL, 0);
    if (stream < 0)
        return rf_fail(err, RF_ERR_FORMAT, "the file has no video stream");
    const AVCodecParameters *codec = format->streams[stream]->codecpar;
    rf_video_draft *draft = s->draft;
    draft->params = (rf_video_params){.codec = codec->codec_id,
                                      .codec_tag = codec->codec_tag,
                                      .coded_bits = (uint32_t)codec->bits_per_coded_sample,
                                      .width = (uint32_t)codec->width,
                                      .height = (uint32_t)codec->height,
                                      .matrix = codec->color_space,
                                      .range = codec->color_range,
                                      .orientation = orientation_of(format->streams[stream])};
    draft->grey_bits = rf_video_grey_bits(codec->format);
    if (!RF_VEC_APPEND(draft->setup, codec->extradata, (size_t)codec->extradata_size))
        return rf_no_memory(err);
    RF_TRY(add_packets(s, format, stream, err));
    draft->tick = s->decoder ? 0 : av_q2d(format->streams[stream]->time_base);
    return RF_OK;
}

static rf_status read_container(scanner *s, AVIOContext *io, rf_error *err)
{
    AVFormatContext *format = avformat_alloc_context();
    if (!format)
        return rf_no_memory(err);
    format->pb = io;
    format->io_open = refuse_open;
    format->format_whitelist = av_strdup(containers);
    int code = format->format_whitelist ? avformat_open_input(&format, "", NULL, NULL) : 0;
    rf_status status;
    if (code < 0)
        status = rf_fail(err, RF_ERR_FORMAT, "not a video, or one whose header is damaged");
    else
        status = format->format_whitelist ? read_stream(s, format, err) : rf_no_memory(err);
    avformat_close_input(&format);
    return status;
}

rf_status rf_video_scan(rf_plan *plan, rf_video_bytes file, rf_video_draft *draft, rf_error *err)
{
    rf_ffmpeg_quiet();
    scanner s = {.plan = plan,
                 .file = file,
                 .draft = draft,
                 .last_decoding_time = INT64_MIN,
                 .end_time = INT64_MIN};
    uint8_t *buffer = av_malloc(BUFFER_BYTES);
    AVIOContext *io =
        buffer ? avio_alloc_context(buffer, BUFFER_BYTES, 0, &s, on_read, NULL, on_seek) : NULL;
    rf_status status = io ? read_container(&s, io, err) : rf_no_memory(err);
    av_free(io ? io->buffer : buffer);
    avio_context_free(&io);
    for (size_t i = 0; i < BLOCKS; i++)
        rf_free(s.blocks[i].bytes.items);
    rf_free(s.joined.items);
    return s.failure.status != RF_OK ? rf_error_copy(err, &s.failure) : status;
}
