#include "codec/video_encode.h"

#include <math.h>

#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libavutil/imgutils.h>
#include <libswscale/swscale.h>

#include "base/alloc.h"
#include "base/checked.h"
#include "base/text.h"
#include "codec/video.h"

/* Of a rate as a fraction: space for 120000/1001. */
#define MOST_RATE_TERM 120000

struct rf_video_encoder {
    rf_video_recipe recipe;
    AVFormatContext *file;
    AVCodecContext *context;
    struct SwsContext *converter;
    AVFrame *source, *frame;
    AVPacket *packet;
    int64_t frames;
};

#define OPENH264_LEAST_SIDE 16

/* Of a codec's encoders, the first that FFmpeg has is used. SVT-AV1 is faster than libaom, but
 * prints, and refuses small frames. */
static const struct codec {
    const char *name, *encoder, *options;
    uint32_t worst_crf;
    bool is_openh264;
} codecs[] = {
    {"h264", "libx264", "preset=veryfast", 51, false},
    {"h264", "libopenh264", "coder=cabac,slices=1", 51, true},
    {"hevc", "libx265", "preset=veryfast", 51, false},
    {"av1", "libaom-av1", "cpu-used=8,usage=realtime,b=0", 63, false},
    {"vp9", "libvpx-vp9", "cpu-used=6,deadline=realtime,b=0", 63, false},
};

uint32_t rf_video_quality_of(double crf)
{
    return (uint32_t)fmax(1, round(100 - crf * 100 / codecs->worst_crf));
}

static rf_status check(const rf_video_encoder *e, int code, rf_error *err)
{
    if (code >= 0)
        return RF_OK;
    if (code == AVERROR(ENOMEM))
        return rf_no_memory(err);
    char words[AV_ERROR_MAX_STRING_SIZE];
    av_strerror(code, words, sizeof words);
    rf_status status = code == AVERROR(EINVAL) || code < -4096 ? RF_ERR_UNSUPPORTED : RF_ERR_IO;
    rf_error_set(err, status, "cannot write frames of %ux%u as %s: %s", e->recipe.width,
                 e->recipe.height, e->recipe.codec, words);
    return status == RF_ERR_IO ? RF_ERR_IO : RF_ERR_UNSUPPORTED;
}

static int open_codec(rf_video_encoder *e, const struct codec *codec)
{
    const rf_video_recipe *r = &e->recipe;
    AVCodecContext *context = e->context;
    context->width = (int)r->width;
    context->height = (int)r->height;
    /* Halved chroma needs even sizes, and frames must come back at their own. */
    context->pix_fmt = (r->width | r->height) % 2 ? AV_PIX_FMT_YUV444P : AV_PIX_FMT_YUV420P;
    context->colorspace = AVCOL_SPC_SMPTE170M; /* libswscale's default */
    context->color_range = AVCOL_RANGE_MPEG;
    context->framerate = av_d2q(r->fps, MOST_RATE_TERM);
    context->time_base = av_inv_q(context->framerate);
    context->gop_size = (int)r->gop;
    context->max_b_frames = 0;
    context->thread_count = (int)r->threads;
    context->flags |= (int)(AV_CODEC_FLAG_GLOBAL_HEADER | AV_CODEC_FLAG_CLOSED_GOP);

    uint32_t crf = ((100 - r->quality) * codec->worst_crf + 50) / 100;
    if (codec->is_openh264) /* it has no CRF, so its quantiser is held there */
        context->qmin = context->qmax = (int)rf_max(crf, 1);
    rf_text text = {0};
    rf_text_add(&text, "%s,crf=%u,x265-params=log-level=none:bframes=0:pools=%u", codec->options,
                crf, r->threads);
    if (r->width < 64) /* x265 writes out of bounds while it looks ahead in such frames */
        rf_text_add(&text, ":cutree=0");
    AVDictionary *options = NULL;
    int code = av_dict_parse_string(&options, text.chars, "=", ",", 0);
    code = code < 0 ? code : avcodec_open2(context, NULL, &options);
    av_dict_free(&options);
    return code;
}

static int open_file(rf_video_encoder *e, const char *path)
{
    int code = avformat_alloc_output_context2(&e->file, NULL, "mp4", path);
    AVStream *stream = code < 0 ? NULL : avformat_new_stream(e->file, NULL);
    if (!stream)
        return code < 0 ? code : AVERROR(ENOMEM);
    e->file->flags |= AVFMT_FLAG_BITEXACT;
    stream->time_base = e->context->time_base;
    stream->avg_frame_rate = e->context->framerate;
    /* With the table in front, a remote reader gets it with its first request. */
    AVDictionary *options = NULL;
    code = av_dict_set(&options, "movflags", "faststart", 0);
    code = code < 0 ? code : avcodec_parameters_from_context(stream->codecpar, e->context);
    code = code < 0 ? code : avio_open(&e->file->pb, path, AVIO_FLAG_WRITE);
    code = code < 0 ? code : avformat_write_header(e->file, &options);
    av_dict_free(&options);
    return code;
}

static int make_frame(const rf_video_encoder *e, enum AVPixelFormat format, AVFrame **out)
{
    AVFrame *frame = *out = av_frame_alloc();
    if (!frame)
        return AVERROR(ENOMEM);
    frame->format = format;
    frame->width = e->context->width;
    frame->height = e->context->height;
    return av_frame_get_buffer(frame, 0);
}

static rf_status choose_encoder(const rf_video_recipe *r, const struct codec **out, rf_error *err)
{
    rf_text others = {0};
    const char *listed = "";
    *out = NULL;
    for (const struct codec *codec = codecs; codec < codecs + RF_COUNT_OF(codecs); codec++) {
        if (!avcodec_find_encoder_by_name(codec->encoder) || strcmp(codec->name, listed) == 0)
            continue;
        listed = codec->name;
        if (strcmp(codec->name, r->codec) == 0)
            *out = codec;
        else
            rf_text_add(&others, " %s", codec->name);
    }
    if (!*out)
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "this FFmpeg has no encoder for %s (reelfeed's wheel leaves out those under "
                       "the GPL). As the codec, give one of:%s",
                       r->codec, others.chars);
    if ((*out)->is_openh264 &&
        ((r->width | r->height) % 2 || rf_min(r->width, r->height) < OPENH264_LEAST_SIDE))
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "cannot write frames of %ux%u as h264: OpenH264 needs even sides of at "
                       "least 16. As the codec, give one of:%s",
                       r->width, r->height, others.chars);
    return RF_OK;
}

rf_status rf_video_encoder_open(const char *path, const rf_video_recipe *recipe,
                                rf_video_encoder **out, rf_error *err)
{
    rf_ffmpeg_quiet();
    rf_video_encoder *e = *out = rf_calloc(1, sizeof *e);
    const struct codec *codec;
    RF_TRY(choose_encoder(recipe, &codec, err));
    if (!e)
        return rf_no_memory(err);
    e->recipe = *recipe;
    e->context = avcodec_alloc_context3(avcodec_find_encoder_by_name(codec->encoder));
    e->packet = av_packet_alloc();
    if (!e->context || !e->packet)
        return rf_no_memory(err);
    enum AVPixelFormat format = recipe->channels == 1 ? AV_PIX_FMT_GRAY8 : AV_PIX_FMT_RGB24;
    RF_TRY(check(e, open_codec(e, codec), err));
    RF_TRY(check(e, open_file(e, path), err));
    RF_TRY(check(e, make_frame(e, format, &e->source), err));
    RF_TRY(check(e, make_frame(e, e->context->pix_fmt, &e->frame), err));
    int width = e->context->width, height = e->context->height;
    e->converter = sws_getContext(width, height, format, width, height, e->context->pix_fmt,
                                  SWS_BICUBIC, NULL, NULL, NULL);
    return check(e, e->converter ? 0 : AVERROR(EINVAL), err);
}

static int send_frame(rf_video_encoder *e, const AVFrame *frame)
{
    int code = avcodec_send_frame(e->context, frame);
    while (code >= 0 && (code = avcodec_receive_packet(e->context, e->packet)) >= 0) {
        e->packet->duration = 1; /* or the edit list would end before the last frame */
        av_packet_rescale_ts(e->packet, e->context->time_base, e->file->streams[0]->time_base);
        code = av_interleaved_write_frame(e->file, e->packet);
    }
    return code == AVERROR(EAGAIN) || code == AVERROR_EOF ? 0 : code;
}

rf_status rf_video_encoder_add(rf_video_encoder *e, const uint8_t *pixels, rf_error *err)
{
    /* libswscale reads past the ends of lines, so it gets a padded copy. */
    int line = (int)(e->recipe.width * e->recipe.channels), height = e->source->height;
    av_image_copy_plane(e->source->data[0], e->source->linesize[0], pixels, line, line, height);
    RF_TRY(check(e, av_frame_make_writable(e->frame), err));
    RF_TRY(check(e,
                 sws_scale(e->converter, (const uint8_t *const *)e->source->data,
                           e->source->linesize, 0, height, e->frame->data, e->frame->linesize),
                 err));
    e->frame->pts = e->frames++;
    return check(e, send_frame(e, e->frame), err);
}

rf_status rf_video_encoder_finish(rf_video_encoder *e, rf_error *err)
{
    RF_TRY(check(e, send_frame(e, NULL), err));
    RF_TRY(check(e, av_write_trailer(e->file), err));
    avio_flush(e->file->pb);
    RF_TRY(check(e, e->file->pb->error, err));
    return check(e, avio_closep(&e->file->pb), err);
}

void rf_video_encoder_free(rf_video_encoder *e)
{
    if (!e)
        return;
    if (e->file)
        avio_closep(&e->file->pb);
    avformat_free_context(e->file);
    avcodec_free_context(&e->context);
    sws_freeContext(e->converter);
    av_frame_free(&e->source);
    av_frame_free(&e->frame);
    av_packet_free(&e->packet);
    rf_free(e);
}
