/* Makes the table of any other container, by having libavformat read all its packets. */
#include <libavformat/avformat.h>

#include "format/video/table.h"
#include "os/system.h"

#define WINDOW_BYTES RF_MIB(1)
#define BUFFER_BYTES (32 << 10)
/* How far a packet may begin after the position that libavformat gives, which is its header's. */
#define HEADER_BYTES 64
#define NOT_SHOWN INT64_MAX

/* Not playlists and the like, which name other files. */
static const char containers[] = "mov,matroska,avi,mpegts,mpeg,flv,ivf,nut,ogg,asf,h264,hevc,obu";

typedef struct scanner {
    rf_plan *plan;
    rf_video_bytes file;
    rf_video_draft *draft;
    uint64_t position;
    RF_VEC(uint8_t) window;
    uint64_t window_at;
    rf_error failure; /* of the storage, which libavformat would take for the end */
    bool lacks_times;
} scanner;

/* NULL after a failure. */
static const uint8_t *get_bytes(scanner *s, uint64_t at, uint64_t size)
{
    if (s->failure.status != RF_OK)
        return NULL;
    if (at < s->window_at || !rf_within(at - s->window_at, size, s->window.count)) {
        s->window.count = 0;
        s->window_at = at;
        if (!RF_VEC_APPEND(s->window, NULL, rf_min(size + WINDOW_BYTES, s->file.size - at))) {
            (void)rf_no_memory(&s->failure);
            return NULL;
        }
        rf_read read = {.source = s->file.source,
                        .offset = s->file.offset + at,
                        .size = s->window.count,
                        .dest = s->window.items};
        if (rf_index_read(s->plan->index, read, &s->failure) != RF_OK)
            return NULL;
    }
    return s->window.items + (at - s->window_at);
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

static rf_status add_packet(scanner *s, const AVPacket *read, rf_error *err)
{
    rf_video_draft *draft = s->draft;
    if (draft->packets.count == RF_MAX_VIDEO_FRAMES || draft->held.count > RF_MAX_CHUNK_BYTES)
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "the video is too long for this container; "
                       "copy it to MP4 with ffmpeg -c copy");
    if (read->flags & AV_PKT_FLAG_CORRUPT)
        return rf_fail(err, RF_ERR_CORRUPT, "packet %zu is truncated or damaged",
                       draft->packets.count);
    size_t size = (size_t)read->size;
    rf_packet packet = {RF_PACKET_HELD | draft->held.count,
                        read->flags & AV_PKT_FLAG_DISCARD ? NOT_SHOWN : read->pts, (uint32_t)size,
                        read->flags & AV_PKT_FLAG_KEY ? (uint32_t)draft->packets.count : RF_NO_KEY};
    s->lacks_times |= read->pts == AV_NOPTS_VALUE;
    uint64_t at = (uint64_t)read->pos, span = rf_min(size + HEADER_BYTES, rf_sub(s->file.size, at));
    const uint8_t *near = span ? get_bytes(s, at, span) : NULL;
    const uint8_t *found = near ? rf_os_search(near, span, read->data, size) : NULL;
    if (found)
        packet.offset = at + (uint64_t)(found - near);
    else if (!RF_VEC_APPEND(draft->held, read->data, size))
        return rf_no_memory(err);
    return RF_VEC_APPEND(draft->packets, &packet, 1) ? RF_OK : rf_no_memory(err);
}

static rf_status add_packets(scanner *s, AVFormatContext *format, int stream, rf_error *err)
{
    AVPacket *packet = av_packet_alloc();
    rf_status status = packet ? RF_OK : rf_no_memory(err);
    int code = 0;
    while (status == RF_OK && (code = av_read_frame(format, packet)) >= 0) {
        if (packet->stream_index == stream && packet->size)
            status = add_packet(s, packet, err);
        av_packet_unref(packet);
    }
    av_packet_free(&packet);
    return status != RF_OK || code == AVERROR_EOF
               ? status
               : rf_ffmpeg_fail(code, "the video's container is damaged", err);
}

static rf_status note_order(rf_video_draft *draft, rf_video_decoder *decoder, int64_t *shown,
                            rf_error *err)
{
    for (;;) {
        int64_t p;
        rf_status status = rf_video_receive(decoder, &p, err);
        if (status != RF_OK)
            return status == RF_ABSENT ? RF_OK : status;
        if ((uint64_t)p < draft->packets.count)
            draft->packets.items[p].time = (*shown)++;
    }
}

/* AVI and bare streams have no times, so only decoding tells the order of B-frames. */
static rf_status order_by_decoding(scanner *s, rf_error *err)
{
    rf_video_draft *draft = s->draft;
    rf_video_decoder *decoder;
    draft->params.setup_bytes = (uint32_t)draft->setup.count;
    RF_TRY(rf_video_begin(s->plan->codecs, &draft->params,
                          draft->setup.count ? draft->setup.items : (const uint8_t *)"",
                          rf_unique_id(), &decoder, err));
    int64_t shown = 0;
    for (size_t p = 0; p < draft->packets.count; p++) {
        rf_packet *packet = &draft->packets.items[p];
        const uint8_t *data = packet->offset & RF_PACKET_HELD
                                  ? draft->held.items + (packet->offset & ~RF_PACKET_HELD)
                                  : get_bytes(s, packet->offset, packet->size);
        if (!data)
            return rf_error_copy(err, &s->failure);
        packet->time = NOT_SHOWN;
        RF_TRY(rf_video_send(decoder, (rf_bytes){data, packet->size}, (int64_t)p, true, err));
        RF_TRY(note_order(draft, decoder, &shown, err));
    }
    RF_TRY(rf_video_drain(decoder, err));
    return note_order(draft, decoder, &shown, err);
}

static uint32_t turns_of(const AVStream *stream)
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
    return matrix ? rf_quarter_turns(matrix[0], matrix[1]) : 0;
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
                                      .width = (uint32_t)codec->width,
                                      .height = (uint32_t)codec->height,
                                      .matrix = codec->color_space,
                                      .range = codec->color_range,
                                      .quarter_turns = turns_of(format->streams[stream])};
    static const rf_edit all = {INT64_MIN, NOT_SHOWN};
    if (!RF_VEC_APPEND(draft->setup, codec->extradata, (size_t)codec->extradata_size) ||
        !RF_VEC_APPEND(draft->edits, &all, 1))
        return rf_no_memory(err);
    RF_TRY(add_packets(s, format, stream, err));
    draft->tick = s->lacks_times ? 0 : av_q2d(format->streams[stream]->time_base);
    return s->lacks_times ? order_by_decoding(s, err) : RF_OK;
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
    scanner s = {.plan = plan, .file = file, .draft = draft};
    uint8_t *buffer = av_malloc(BUFFER_BYTES);
    AVIOContext *io =
        buffer ? avio_alloc_context(buffer, BUFFER_BYTES, 0, &s, on_read, NULL, on_seek) : NULL;
    rf_status status = io ? read_container(&s, io, err) : rf_no_memory(err);
    av_free(io ? io->buffer : buffer);
    avio_context_free(&io);
    rf_free(s.window.items);
    return s.failure.status != RF_OK ? rf_error_copy(err, &s.failure) : status;
}
