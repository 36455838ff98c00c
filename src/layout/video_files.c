/* Videos with nothing beside them: an episode a file. */
#include <inttypes.h>

#include "layout/layout.h"

#define NAME "video-files"

typedef struct videos {
    const rf_opener *o;
    RF_VEC(rf_video_file) files;
    bool has_rate; /* some file has been seen that has one */
} videos;

static rf_status count_frames(void *user, size_t e, rf_error *err)
{
    videos *v = user;
    rf_video_info info;
    RF_TRY(rf_video_describe(&v->files.items[e], v->o->plan, &info, err));
    v->o->dataset->lengths[e] = info.frames;
    double *fps = &v->o->dataset->info.fps;
    if (info.frames > 1 && !v->has_rate)
        *fps = info.fps;
    else if (info.frames > 1 && *fps != info.fps)
        *fps = 0;
    v->has_rate |= info.frames > 1;
    return RF_OK;
}

/* Takes over the source. */
static rf_status add_file(videos *v, rf_source *source)
{
    RF_TRY(rf_dataset_add_storage(v->o->dataset, source, v->o->err));
    rf_video_file file = {.source = source, .id = rf_unique_id()};
    return RF_VEC_APPEND(v->files, &file, 1) ? RF_OK : rf_no_memory(v->o->err);
}

static rf_status build(videos *v, const rf_names *names)
{
    const rf_opener *o = v->o;
    rf_dataset *dataset = o->dataset;
    if (names)
        rf_opener_note_listing(o);
    else
        RF_TRY(add_file(v, rf_source_retain(dataset->source)));
    for (size_t i = 0; names && i < names->count; i++)
        if (rf_video_has_name(names->items[i]))
            RF_TRY(add_file(v, rf_source_create(dataset->source, "%s/%s", dataset->source->path,
                                                names->items[i])));
    RF_TRY(rf_dataset_set_episodes(dataset, v->files.count, o->err));
    RF_TRY(rf_index_run(o->plan->index, count_frames, v, v->files.count, o->err));
    rf_dataset_pack_episodes(dataset);
    return rf_opener_add_videos(o, "pixels", v->files.items);
}

/* With NULL names, the source is the one video. */
static rf_status open_videos(const rf_opener *o, const rf_names *names)
{
    o->dataset->info.format = "video";
    RF_TRY(rf_opener_set_layout(o, NAME));
    videos v = {.o = o};
    rf_status status = build(&v, names);
    rf_free(v.files.items);
    return status;
}

static rf_status from_folder(const rf_opener *o)
{
    for (size_t i = 0; i < o->entries->count; i++)
        if (rf_video_has_name(o->entries->items[i]))
            return open_videos(o, o->entries);
    return RF_DECLINED;
}

static rf_status from_file(const rf_opener *o, rf_cursor head)
{
    if (rf_video_has_signature(head) || rf_video_has_name(o->dataset->source->path))
        return open_videos(o, NULL);
    return RF_DECLINED;
}

const rf_layout rf_video_files_layout = {
    .name = NAME,
    .from_folder = from_folder,
    .is_last_resort = true,
    .from_file = from_file,
    .noun = "a video",
};
