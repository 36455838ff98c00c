/* Opening a decoder costs as much as several small frames, so a thread keeps its last few, and
 * uses one again for any stream with the same parameters. */
#include <pthread.h>

#include <libavutil/cpu.h>
#include <libavutil/pixdesc.h>
#include <libswscale/swscale.h>

#include "base/alloc.h"
#include "base/checked.h"
#include "codec/video_decoder.h"

#define RECENT_DECODERS 4

typedef struct rf_video_decoders {
    rf_video_decoder *recent[RECENT_DECODERS]; /* the last used first */
} rf_video_decoders;

static void set_quiet(void)
{
    if (av_log_get_level() == AV_LOG_INFO)
        av_log_set_level(AV_LOG_QUIET);
}

void rf_ffmpeg_quiet(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_quiet);
}

rf_status rf_ffmpeg_fail(int code, const char *what, rf_error *err)
{
    if (code == AVERROR(ENOMEM))
        return rf_no_memory(err);
    char words[AV_ERROR_MAX_STRING_SIZE];
    av_strerror(code, words, sizeof words);
    return rf_fail(err, RF_ERR_CORRUPT, "%s: %s", what, words);
}

const char *rf_video_codec_name(uint32_t codec)
{
    return avcodec_get_name(codec);
}

uint64_t rf_video_decoder_bytes(const rf_video_params *params)
{
    /* Encoders' defaults keep up to ten frames, each with about two bytes a pixel. */
    return rf_add(RF_MIB(1), rf_mul((uint64_t)params->width * params->height, 20));
}

static void close_decoder(rf_video_decoder *decoder)
{
    if (!decoder)
        return;
    av_packet_free(&decoder->packet);
    av_frame_free(&decoder->frame);
    avcodec_free_context(&decoder->context);
    rf_free(decoder->setup);
    rf_free(decoder);
}

void rf_video_decoders_free(rf_video_decoders *decoders)
{
    for (size_t i = 0; decoders && i < RECENT_DECODERS; i++)
        close_decoder(decoders->recent[i]);
    rf_free(decoders);
}

static const AVCodec *find_codec(uint32_t id)
{
    if (id != AV_CODEC_ID_AV1)
        return avcodec_find_decoder(id);
    /* FFmpeg's own AV1 decoder needs a GPU. */
    const AVCodec *dav1d = avcodec_find_decoder_by_name("libdav1d");
    return dav1d ? dav1d : avcodec_find_decoder_by_name("libaom-av1");
}

static rf_status open_decoder(rf_video_decoder *decoder, const uint8_t *setup, rf_error *err)
{
    const rf_video_params *params = &decoder->params;
    rf_ffmpeg_quiet();
    const AVCodec *codec = find_codec(params->codec);
    if (!codec)
        return rf_fail(err, RF_ERR_UNSUPPORTED, "this FFmpeg has no decoder for %s",
                       rf_video_codec_name(params->codec));
    AVCodecContext *context = decoder->context = avcodec_alloc_context3(codec);
    decoder->frame = av_frame_alloc();
    decoder->packet = av_packet_alloc();
    decoder->setup = rf_malloc(params->setup_bytes);
    if (context)
        context->extradata = av_mallocz(params->setup_bytes + (size_t)AV_INPUT_BUFFER_PADDING_SIZE);
    if (!context || !context->extradata || !decoder->frame || !decoder->packet || !decoder->setup)
        return rf_no_memory(err);
    memcpy(decoder->setup, setup, params->setup_bytes);
    memcpy(context->extradata, setup, params->setup_bytes);
    context->extradata_size = (int)params->setup_bytes;
    context->codec_tag = params->codec_tag;
    context->bits_per_coded_sample = (int)params->coded_bits;
    context->width = (int)params->width;
    context->height = (int)params->height;
    context->max_pixels = (params->width + (int64_t)256) * (params->height + 256);
    context->colorspace = params->matrix;
    context->color_range = params->range;
    context->thread_count = 1;
    /* The other decoders hide damage without this. H.264's marks the frame instead, and with this
     * would refuse to start at an open GOP, whose frames let go of references that it never had. */
    if (params->codec != AV_CODEC_ID_H264)
        context->err_recognition = AV_EF_EXPLODE;
    else /* or FFmpeg 5 drops good frames that it is still holding back after such a start */
        context->flags |= AV_CODEC_FLAG_OUTPUT_CORRUPT;
    int code = avcodec_open2(context, codec, NULL);
    return code < 0 ? rf_ffmpeg_fail(code, "the video's set-up data is damaged", err) : RF_OK;
}

static bool suits(const rf_video_decoder *decoder, const rf_video_params *params,
                  const uint8_t *setup)
{
    return memcmp(&decoder->params, params, sizeof *params) == 0 &&
           memcmp(decoder->setup, setup, params->setup_bytes) == 0;
}

rf_status rf_video_begin(rf_codecs *codecs, const rf_video_params *params, const uint8_t *setup,
                         uint64_t stream, rf_video_decoder **out, rf_error *err)
{
    if (!codecs->video)
        codecs->video = rf_calloc(1, sizeof *codecs->video);
    if (!codecs->video)
        return rf_no_memory(err);
    rf_video_decoder **recent = codecs->video->recent;
    size_t at = 0;
    while (at + 1 < RECENT_DECODERS && !(recent[at] && suits(recent[at], params, setup)))
        at++;
    rf_video_decoder *decoder = recent[at];
    memmove(recent + 1, recent, at * sizeof *recent);
    recent[0] = NULL;
    if (decoder && suits(decoder, params, setup) && !decoder->had_damage &&
        (!decoder->is_tied || decoder->stream == stream)) {
        avcodec_flush_buffers(decoder->context);
    } else {
        close_decoder(decoder);
        decoder = rf_calloc(1, sizeof *decoder);
        if (!decoder)
            return rf_no_memory(err);
        decoder->params = *params;
        rf_status status = open_decoder(decoder, setup, err);
        if (status != RF_OK) {
            close_decoder(decoder);
            return status;
        }
    }
    decoder->stream = stream;
    decoder->has_given_frame = decoder->may_have_leading = false;
    *out = recent[0] = decoder;
    return RF_OK;
}

static rf_status check(rf_video_decoder *decoder, int code, rf_error *err)
{
    decoder->had_damage |= code < 0;
    return code < 0 ? rf_ffmpeg_fail(code, "the video is damaged", err) : RF_OK;
}

rf_status rf_video_send(rf_video_decoder *decoder, rf_video_packet packet, rf_error *err)
{
    rf_packet_traits traits = rf_video_packet_traits(decoder, packet.bytes);
    /* H.264 numbers its references, so one that is left out would shift the others. In XviD's
     * packed streams a packet may set off the decoding of the one before. */
    uint32_t codec = decoder->params.codec;
    if (packet.stamp == RF_VIDEO_LEADING && codec != AV_CODEC_ID_H264 && codec != AV_CODEC_ID_MPEG4)
        return RF_DECLINED;
    if (!packet.bytes.size || (traits.is_unreferenced && !packet.is_wanted))
        return RF_DECLINED;
    decoder->is_tied |= traits.changes_setup;
    decoder->packet->data = (uint8_t *)packet.bytes.data; /* libavcodec makes a padded copy */
    decoder->packet->size = (int)packet.bytes.size;
    decoder->packet->pts = packet.stamp;
    decoder->packet->flags = packet.is_key ? AV_PKT_FLAG_KEY : 0;
    return check(decoder, avcodec_send_packet(decoder->context, decoder->packet), err);
}

rf_status rf_video_drain(rf_video_decoder *decoder, rf_error *err)
{
    return check(decoder, avcodec_send_packet(decoder->context, NULL), err);
}

rf_status rf_video_receive(rf_video_decoder *decoder, int64_t *stamp, rf_error *err)
{
    const AVFrame *frame = decoder->frame;
    int code = avcodec_receive_frame(decoder->context, decoder->frame);
    if (code == AVERROR(EAGAIN) || code == AVERROR_EOF)
        return RF_ABSENT;
    RF_TRY(check(decoder, code, err));
    bool is_leading = decoder->may_have_leading && !decoder->has_given_frame &&
                      frame->pict_type == AV_PICTURE_TYPE_B;
    *stamp = is_leading ? RF_VIDEO_LEADING : frame->pts;
    if (*stamp == RF_VIDEO_LEADING)
        return RF_OK;
    if (!decoder->has_given_frame && decoder->params.codec == AV_CODEC_ID_H264 &&
        frame->pict_type != AV_PICTURE_TYPE_I)
        return rf_fail(
            err, RF_ERR_UNSUPPORTED,
            "a key frame is not a whole picture, as with intra refresh; encode the video again");
    decoder->has_given_frame = true;
    if (!frame->decode_error_flags && !(frame->flags & AV_FRAME_FLAG_CORRUPT))
        return RF_OK;
    decoder->had_damage = true;
    return rf_fail(err, RF_ERR_CORRUPT, "the video is damaged: part of a frame cannot be decoded");
}

void rf_video_expect_leading(rf_video_decoder *decoder)
{
    decoder->may_have_leading = true;
}

bool rf_video_is_predicted(const rf_video_decoder *decoder)
{
    return decoder->frame->pict_type == AV_PICTURE_TYPE_B ||
           decoder->frame->pict_type == AV_PICTURE_TYPE_P;
}

void rf_video_frame_size(const rf_video_decoder *decoder, uint32_t *width, uint32_t *height)
{
    *width = (uint32_t)decoder->frame->width;
    *height = (uint32_t)decoder->frame->height;
}

void rf_video_identify_decoders(rf_digest *digest)
{
    rf_digest_text(digest, av_version_info());
    rf_digest_number(digest, avcodec_version());
    rf_digest_number(digest, swscale_version());
    rf_digest_number(digest, (unsigned)av_get_cpu_flags()); /* its scalar code rounds otherwise */
}

static rf_status check_size(const rf_video_params *params, const AVFrame *frame, rf_error *err)
{
    if ((uint32_t)frame->width != params->width || (uint32_t)frame->height != params->height)
        return rf_fail(err, RF_ERR_CORRUPT, "the frame is %dx%d, but the video's header says %ux%u",
                       frame->width, frame->height, params->width, params->height);
    return RF_OK;
}

rf_status rf_video_to_levels(rf_video_decoder *decoder, const float *levels, float *out,
                             rf_error *err)
{
    const AVFrame *frame = decoder->frame;
    const AVPixFmtDescriptor *format = av_pix_fmt_desc_get(frame->format);
    RF_TRY(check_size(&decoder->params, frame, err));
    if (!format || format->flags & (AV_PIX_FMT_FLAG_BE | AV_PIX_FMT_FLAG_RGB) ||
        format->comp[0].depth != 12 || format->comp[0].step != 2 || format->comp[0].shift ||
        decoder->params.orientation)
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "a video of depth must be upright, with 12 bits of brightness");
    for (ptrdiff_t y = 0; y < frame->height; y++) {
        const uint16_t *line = (const uint16_t *)(frame->data[0] + y * frame->linesize[0]);
        for (int x = 0; x < frame->width; x++)
            *out++ = levels[line[x] % RF_VIDEO_LEVELS];
    }
    return RF_OK;
}

uint32_t rf_video_grey_bits(int format)
{
    const AVPixFmtDescriptor *own = av_pix_fmt_desc_get(format);
    bool is_grey = own && own->nb_components == 1 && !(own->flags & ~(uint64_t)AV_PIX_FMT_FLAG_BE);
    return is_grey && own->comp[0].depth > 8 && own->comp[0].step == 2
               ? (uint32_t)own->comp[0].depth
               : 0;
}

rf_status rf_video_to_grey(const rf_video_decoder *decoder, uint16_t *out, rf_error *err)
{
    const AVFrame *frame = decoder->frame;
    const rf_video_params *params = &decoder->params;
    RF_TRY(check_size(params, frame, err));
    if (!rf_video_grey_bits(frame->format))
        return rf_fail(err, RF_ERR_CORRUPT,
                       "the frame is %s, but the column's first is grey with over 8 bits",
                       av_get_pix_fmt_name(frame->format));
    bool is_big_endian = av_pix_fmt_desc_get(frame->format)->flags & AV_PIX_FMT_FLAG_BE;
    for (size_t y = 0; y < params->height; y++) {
        const uint8_t *line = frame->data[0] + (ptrdiff_t)y * frame->linesize[0];
        for (size_t x = 0; x < params->width; x++)
            out[rf_upright_place(x, y, params->width, params->height, params->orientation)] =
                (uint16_t)(line[2 * x + is_big_endian] | line[2 * x + !is_big_endian] << 8);
    }
    return RF_OK;
}

rf_status rf_video_last_frame(const rf_video_decoder *decoder, rf_video_frame *out, rf_error *err)
{
    const rf_video_params *params = &decoder->params;
    const AVFrame *frame = decoder->frame;
    RF_TRY(check_size(params, frame, err));
    out->form = (rf_video_form){.width = params->width,
                                .height = params->height,
                                .orientation = params->orientation,
                                .format = frame->format,
                                .matrix = (int32_t)frame->colorspace,
                                .range = (int32_t)frame->color_range};
    memcpy(out->planes, frame->data, sizeof out->planes);
    memcpy(out->strides, frame->linesize, sizeof out->strides);
    return RF_OK;
}
