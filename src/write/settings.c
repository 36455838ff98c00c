#include "write/settings.h"

#include <stdarg.h>
#include <stdio.h>
#include <strings.h>
#include <string.h>

#include "base/checked.h"
#include "config/choices.h"
#include "os/machine.h"
#include "os/path.h"

static const char *const compressors[] = {"none", "blosc", NULL};
static const char *const image_codecs[] = {"jpeg", "png", NULL};
static const char *const video_codecs[] = {"h264", "hevc", "av1", "vp9", NULL};

static const struct format {
    const char *name;
    rf_container container;
    const char *const *codecs;
} formats[] = {
    {"hdf5", RF_TO_HDF5, compressors},          {"lance", RF_TO_LANCE, image_codecs},
    {"lance_video", RF_TO_LANCE, video_codecs}, {"video", RF_TO_FOLDER, video_codecs},
    {"folder", RF_TO_FOLDER, image_codecs},
};

static const struct format *find_format(const char *name)
{
    for (size_t i = 0; name && i < RF_COUNT_OF(formats); i++)
        if (strcasecmp(formats[i].name, name) == 0)
            return &formats[i];
    return NULL;
}

static rf_status refuse_format(const char *name, rf_error *err)
{
    rf_choices choices = {name};
    for (size_t i = 0; i < RF_COUNT_OF(formats); i++)
        rf_choices_add(&choices, formats[i].name);
    return rf_choices_refuse(&choices, RF_ERR_ARGUMENT, "format", err);
}

static rf_status choose_codec(const struct format *format, rf_writer_opts *opts, rf_error *err)
{
    const char *const *codec = format->codecs;
    while (*codec && opts->codec && strcasecmp(*codec, opts->codec) != 0)
        codec++;
    if (!*codec) {
        rf_choices choices = {opts->codec};
        for (codec = format->codecs; *codec; codec++)
            rf_choices_add(&choices, *codec);
        rf_choices_explain(&choices, RF_ERR_ARGUMENT, "codec", err);
        rf_error_prefix(err, "%s", format->name);
        return RF_ERR_ARGUMENT;
    }
    opts->codec = *codec;
    bool is_video = format->codecs == video_codecs;
    const char *idle = opts->quality && !is_video && *codec != image_codecs[0] ? "quality"
                       : opts->gop && !is_video                                ? "gop"
                       : opts->chunk_rows && format->container != RF_TO_HDF5   ? "chunk_rows"
                                                                               : NULL;
    return idle ? rf_fail(err, RF_ERR_ARGUMENT,
                          "%s means nothing to the format %s with the codec %s", idle, format->name,
                          *codec)
                : RF_OK;
}

rf_status rf_write_settings_make(const rf_writer_opts *opts, const char *path, const char *found,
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
    const char *by_suffix = rf_path_has_suffix(path, ".lance") ? "lance"
                            : rf_path_has_suffix(path, ".h5") || rf_path_has_suffix(path, ".hdf5")
                                ? "hdf5"
                                : NULL;
    const struct format *format = find_format(opts->format ? opts->format
                                              : found      ? found
                                                           : by_suffix),
                        *existing = find_format(found);
    if (opts->format && !format)
        return refuse_format(opts->format, err);
    if (found && (!existing || (format && format->container != existing->container)))
        return rf_fail(err, RF_ERR_ARGUMENT, "%s: it is %s, and %s cannot be appended to it", path,
                       found, format ? format->name : "episodes");
    if (!format)
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "%s: name its format: hdf5, lance, lance_video, video or folder", path);

    *out = (rf_write_settings){*opts,
                               format->container,
                               format->codecs == video_codecs,
                               {NULL, opts->quality, opts->gop, fps}};
    rf_writer_opts *own = &out->opts;
    RF_TRY(choose_codec(format, own, err));
    out->asked.codec = opts->codec ? own->codec : NULL;
    if (out->makes_videos && fps > RF_MOST_VIDEO_FPS)
        return rf_fail(err, RF_ERR_ARGUMENT, "the fps of videos must be at most 1000");
    own->format = format->name;
    own->quality = own->quality ? own->quality : out->makes_videos ? 65 : 95;
    own->gop = own->gop ? own->gop : 4;
    own->chunk_rows = own->chunk_rows ? own->chunk_rows : 1;
    own->threads = own->threads ? own->threads : rf_rank_cores(1);
    return RF_OK;
}

const char *rf_writable_codec(const rf_write_settings *settings, const char *name)
{
    const char *const *codec = find_format(settings->opts.format)->codecs;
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
