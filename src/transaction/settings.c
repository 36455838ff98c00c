#include "transaction/settings.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "config/choices.h"
#include "os/machine.h"
#include "transaction/target.h"

/* The first is the default. */
static const char *const *codecs_of(const rf_target *target)
{
    static const char *const of_images[] = {"jpeg", "png", NULL};
    static const char *const of_videos[] = {"h264", "hevc", "av1", "vp9", NULL};
    static const char *const of_both[] = {"h264", "hevc", "av1", "vp9", "png", "jpeg", NULL};
    if (target->ops->holds_images)
        return of_both;
    if (target->frames == RF_FRAMES_AS_ARRAYS)
        return target->compressors;
    return target->frames == RF_FRAMES_AS_IMAGES ? of_images : of_videos;
}

/* An option that is set and means nothing here, or NULL. */
static const char *idle_option(const rf_writer_opts *opts, rf_frames_form frames)
{
    if (opts->quality && frames != RF_FRAMES_AS_VIDEOS && strcmp(opts->codec, "jpeg") != 0)
        return "quality";
    if (opts->gop && frames != RF_FRAMES_AS_VIDEOS)
        return "gop";
    return opts->chunk_rows && frames != RF_FRAMES_AS_ARRAYS ? "chunk_rows" : NULL;
}

static rf_frames_form form_of(const rf_target *target, const char *codec)
{
    return rf_is_image_codec(codec) ? RF_FRAMES_AS_IMAGES : target->frames;
}

static rf_status choose_codec(const rf_target *target, rf_writer_opts *opts, rf_error *err)
{
    size_t place = 0;
    if (opts->codec &&
        rf_choose_word(codecs_of(target), opts->codec, "codec", &place, err) != RF_OK) {
        rf_error_prefix(err, "%s", target->name);
        return RF_ERR_ARGUMENT;
    }
    opts->codec = codecs_of(target)[place];
    const char *idle = idle_option(opts, form_of(target, opts->codec));
    if (idle)
        return rf_fail(err, RF_ERR_ARGUMENT, "%s means nothing to the format %s with the codec %s",
                       idle, target->name, opts->codec);
    return RF_OK;
}

rf_status rf_write_settings_make(const rf_writer_opts *opts, const rf_target *target,
                                 rf_write_settings *out, rf_error *err)
{
    if ((unsigned)opts->mode > RF_WRITE_OVERWRITE ||
        opts->flags & ~(uint64_t)(RF_WRITER_ATOMIC | RF_WRITER_NO_CHECKSUMS))
        return rf_fail(err, RF_ERR_ARGUMENT, "a mode or flag is unknown to reelfeed " RF_VERSION);
    double fps = opts->fps ? opts->fps : opts->exact_fps;
    if (opts->quality > 100 || opts->gop > 1 << 24 || !(fps >= 0 && fps < 1e9) ||
        opts->threads > 1024)
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "quality must be at most 100, gop 2^24, fps 10^9 and threads 1024");

    *out = (rf_write_settings){.opts = *opts,
                               .target = target,
                               .asked = {.quality = opts->quality, .gop = opts->gop, .fps = fps}};
    rf_writer_opts *own = &out->opts;
    RF_TRY(choose_codec(target, own, err));
    bool makes_videos = form_of(target, own->codec) == RF_FRAMES_AS_VIDEOS;
    out->asked.codec = opts->codec ? own->codec : NULL;
    if (makes_videos && fps > RF_MOST_VIDEO_FPS)
        return rf_fail(err, RF_ERR_ARGUMENT, "the fps of videos must be at most 1000");
    own->format = target->name;
    if (!own->quality)
        own->quality = makes_videos ? 65 : RF_USUAL_JPEG_QUALITY;
    own->gop = own->gop ? own->gop : 4;
    own->chunk_rows = own->chunk_rows ? own->chunk_rows : 1;
    own->threads = own->threads ? own->threads : rf_rank_cores(1);
    return RF_OK;
}

const char *rf_writable_codec(const rf_write_settings *settings, const char *name)
{
    const char *const *codec = codecs_of(settings->target);
    while (*codec && strcmp(*codec, name) != 0)
        codec++;
    return *codec;
}

rf_status rf_announce(const rf_write_settings *settings, rf_error *err, const char *format, ...)
{
    char message[sizeof err->message];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    if (!settings->opts.on_loss || settings->opts.on_loss(settings->opts.user, message))
        return RF_OK;
    return rf_fail(err, RF_ERR_CANCELLED, "stopped, because %s", message);
}
