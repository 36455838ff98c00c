/* Runs of packets into an MP4 file, through libavformat. */
#include <fcntl.h>
#include <unistd.h>

#include <libavformat/avformat.h>
#include <libavutil/pixdesc.h>

#include "format/video/packets.h"
#include "os/system.h"

#define READ_BYTES RF_KIB(256)
#define REMOTE_READ_BYTES RF_MIB(8)
#define WRITE_BACK_BYTES RF_MIB(2)
/* A frame's size, time, key mark and flags take 17 bytes, and each MiB of frames 20 more. */
#define TABLE_BYTES_A_FRAME 40
#define TABLE_BYTES RF_KIB(2)
#define MOST_FRAMES_AHEAD ((uint64_t)1 << 24)
/* Of a rate as a fraction: space for 120000/1001. */
#define MOST_RATE_TERM 120000

struct rf_video_joiner {
    AVFormatContext *file;
    AVPacket *packet;
    AVRational tick; /* a frame's time */
    rf_video_params params;
    rf_byte_vec setup, read;
    uint32_t delay;
    uint64_t frames, most_frames, bytes, bytes_sent;
    int fd; /* only to have the disk begin */
};

static rf_status check(int code, rf_error *err)
{
    if (code >= 0)
        return RF_OK;
    if (code == AVERROR(ENOMEM))
        return rf_no_memory(err);
    char words[AV_ERROR_MAX_STRING_SIZE];
    av_strerror(code, words, sizeof words);
    return rf_fail(err, RF_ERR_IO, "cannot write a video: %s", words);
}

static int describe_stream(const rf_packet_run *like, AVCodecParameters *out)
{
    out->codec_type = AVMEDIA_TYPE_VIDEO;
    out->codec_id = like->params.codec;
    out->width = (int)like->params.width;
    out->height = (int)like->params.height;
    out->color_space = like->params.matrix;
    out->color_range = like->params.range;
    out->format = AV_PIX_FMT_YUV420P; /* VP9's box must name one, and its decoders pass that over */
    if (!like->setup.count)
        return 0;
    if (!(out->extradata = av_mallocz(like->setup.count + AV_INPUT_BUFFER_PADDING_SIZE)))
        return AVERROR(ENOMEM);
    memcpy(out->extradata, like->setup.items, like->setup.count);
    out->extradata_size = (int)like->setup.count;
    return 0;
}

static int open_file(rf_video_joiner *j, const char *path, const rf_packet_run *like)
{
    int code = avformat_alloc_output_context2(&j->file, NULL, "mp4", path);
    AVStream *stream = code < 0 ? NULL : avformat_new_stream(j->file, NULL);
    if (!stream)
        return code < 0 ? code : AVERROR(ENOMEM);
    j->file->flags |= AVFMT_FLAG_BITEXACT;
    stream->time_base = j->tick;
    stream->avg_frame_rate = av_inv_q(j->tick);
    bool has_colour =
        like->params.matrix != AVCOL_SPC_UNSPECIFIED || like->params.range == AVCOL_RANGE_JPEG;
    uint64_t table_bytes = TABLE_BYTES + like->setup.count + j->most_frames * TABLE_BYTES_A_FRAME;
    AVDictionary *options = NULL;
    code = j->most_frames ? av_dict_set_int(&options, "moov_size", (int64_t)table_bytes, 0)
                          : av_dict_set(&options, "movflags", "+faststart", 0);
    if (code >= 0 && has_colour)
        code = av_dict_set(&options, "movflags", "+write_colr", AV_DICT_APPEND);
    code = code < 0 ? code : describe_stream(like, stream->codecpar);
    code = code < 0 ? code : avio_open(&j->file->pb, path, AVIO_FLAG_WRITE);
    code = code < 0 ? code : avformat_write_header(j->file, &options);
    av_dict_free(&options);
    return code;
}

rf_status rf_video_joiner_open(const char *path, const rf_packet_run *like, double fps,
                               uint64_t most_frames, rf_video_joiner **out, rf_error *err)
{
    rf_ffmpeg_quiet();
    rf_video_joiner *j = *out = rf_calloc(1, sizeof *j);
    if (j)
        j->fd = -1;
    if (!j || !(j->packet = av_packet_alloc()) ||
        !RF_VEC_APPEND(j->setup, like->setup.items, like->setup.count))
        return rf_no_memory(err);
    j->tick = av_inv_q(av_d2q(fps, MOST_RATE_TERM));
    j->params = like->params;
    j->delay = like->delay;
    j->most_frames = most_frames <= MOST_FRAMES_AHEAD ? most_frames : 0;
    RF_TRY(check(open_file(j, path, like), err));
    j->fd = open(path, O_RDONLY | O_CLOEXEC);
    return RF_OK;
}

static bool is_alike(const rf_video_joiner *j, const rf_packet_run *run)
{
    rf_video_params params = run->params;
    params.codec_tag = j->params.codec_tag;
    params.coded_bits = j->params.coded_bits;
    return memcmp(&params, &j->params, sizeof params) == 0 && run->delay <= j->delay &&
           (!j->setup.count || memcmp(j->setup.items, run->setup.items, j->setup.count) == 0);
}

/* In H.264 and HEVC, only an IDR picture makes a decoder forget the stream before it. */
static bool begins_anew(const rf_video_joiner *j, rf_cursor packet)
{
    bool is_hevc = j->params.codec == AV_CODEC_ID_HEVC;
    size_t sizes_at = is_hevc ? 21 : 4;
    if (!is_hevc && j->params.codec != AV_CODEC_ID_H264)
        return true;
    while (packet.left && j->setup.count > sizes_at) {
        uint64_t size = 0;
        for (unsigned i = 0; i <= (j->setup.items[sizes_at] & 3); i++)
            size = size << 8 | rf_take_u8(&packet);
        rf_cursor unit = rf_take_cursor(&packet, size);
        unsigned header = rf_take_u8(&unit), type = is_hevc ? header >> 1 & 63 : header & 31;
        if (is_hevc ? type == 19 || type == 20 : type == 5)
            return true;
    }
    return false;
}

/* Reads the packets from `first` on that lie end to end. */
static rf_status read_some(rf_video_joiner *j, const rf_packet_run *run, size_t first, size_t *end,
                           rf_index_reader *index, rf_error *err)
{
    const rf_placed_packet *packets = run->packets.items;
    uint64_t most = rf_source_is_remote(run->source) ? REMOTE_READ_BYTES : READ_BYTES;
    rf_read read = {.source = run->source, .offset = packets[first].offset};
    for (*end = first; *end < run->packets.count && read.size < most &&
                       packets[*end].offset == read.offset + read.size;)
        read.size += packets[(*end)++].size;
    j->read.count = 0;
    if (!RF_VEC_APPEND(j->read, NULL, read.size + AV_INPUT_BUFFER_PADDING_SIZE) || !j->read.items)
        return rf_no_memory(err);
    read.dest = j->read.items;
    memset(read.dest + read.size, 0, AV_INPUT_BUFFER_PADDING_SIZE);
    return rf_index_read(index, read, err);
}

static int write_packet(rf_video_joiner *j, const rf_placed_packet *placed, size_t place,
                        uint8_t *data)
{
    AVPacket *packet = j->packet;
    packet->data = data;
    packet->size = (int)placed->size;
    packet->flags = placed->is_key ? AV_PKT_FLAG_KEY : 0;
    packet->pts = (int64_t)(j->frames + placed->frame);
    packet->dts = (int64_t)(j->frames + place) - j->delay;
    packet->duration = 1;
    av_packet_rescale_ts(packet, j->tick, j->file->streams[0]->time_base);
    j->bytes += placed->size;
    return av_write_frame(j->file, packet);
}

rf_status rf_video_joiner_add(rf_video_joiner *j, const rf_packet_run *run, rf_index_reader *index,
                              rf_error *err)
{
    const rf_placed_packet *packets = run->packets.items;
    if (!is_alike(j, run) || (j->most_frames && j->frames + run->packets.count > j->most_frames))
        return RF_DECLINED;
    for (size_t first = 0, end; first < run->packets.count; first = end) {
        RF_TRY(read_some(j, run, first, &end, index, err));
        if (!first && j->frames && !begins_anew(j, rf_cursor_over(j->read.items, packets->size)))
            return RF_DECLINED;
        for (size_t i = first; i < end; i++)
            RF_TRY(check(write_packet(j, &packets[i], i,
                                      j->read.items + (packets[i].offset - packets[first].offset)),
                         err));
    }
    j->frames += run->packets.count;
    if (j->most_frames && j->bytes - j->bytes_sent >= WRITE_BACK_BYTES) {
        rf_os_start_write_back(j->fd, 0);
        j->bytes_sent = j->bytes;
    }
    return RF_OK;
}

uint64_t rf_video_joiner_frames(const rf_video_joiner *j)
{
    return j->frames;
}

uint64_t rf_video_joiner_bytes(const rf_video_joiner *j)
{
    return j->bytes;
}

rf_status rf_video_joiner_finish(rf_video_joiner *j, rf_error *err)
{
    RF_TRY(check(av_write_trailer(j->file), err));
    avio_flush(j->file->pb);
    RF_TRY(check(j->file->pb->error, err));
    return check(avio_closep(&j->file->pb), err);
}

void rf_video_joiner_free(rf_video_joiner *j)
{
    if (!j)
        return;
    if (j->file)
        avio_closep(&j->file->pb);
    avformat_free_context(j->file);
    if (j->fd >= 0)
        close(j->fd);
    av_packet_free(&j->packet);
    rf_free(j->setup.items);
    rf_free(j->read.items);
    rf_free(j);
}

const char *rf_mp4_pixel_format(const char *path)
{
    AVFormatContext *file = NULL;
    const char *name = NULL;
    if (avformat_open_input(&file, path, av_find_input_format("mp4"), NULL) >= 0 &&
        avformat_find_stream_info(file, NULL) >= 0 && file->nb_streams)
        name = av_get_pix_fmt_name(file->streams[0]->codecpar->format);
    avformat_close_input(&file);
    return name ? name : "yuv420p";
}
