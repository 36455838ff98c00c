/* Videos or numbered images with no arrays beside them. Each recording is an episode, unless their
 * names show that several are cameras of one. */
#include <strings.h>

#include "layout/folder/folder.h"
#include "layout/naming.h"

#define VIDEO_FILES "video-files"
#define FRAMES "frames"
#define CAMERAS "cameras"

bool rf_is_layout_of_recordings(const char *name)
{
    return strcasecmp(name, VIDEO_FILES) == 0 || strcasecmp(name, FRAMES) == 0 ||
           strcasecmp(name, CAMERAS) == 0;
}

/* Splits a recording's name into what tells its episode, and its camera's words. */
static void split_name(const char *name, rf_text *episode, rf_text *camera)
{
    rf_name_number n;
    bool has_number = rf_find_episode_number(name, strlen(name), &n);
    size_t end = has_number ? n.word : strlen(name);
    for (size_t at = 0, length; at < end; at += length + 1) {
        length = rf_min(strcspn(name + at, "/"), end - at);
        if (rf_is_camera_name(name + at, length))
            rf_text_add(camera, "%.*s/", (int)length, name + at);
        else if (!rf_is_media_word(name + at, rf_min(strcspn(name + at, RF_SEPARATORS), length)) ||
                 rf_next_number(name + at, length, &(rf_name_number){0}))
            rf_text_add(episode, "%.*s/", (int)length, name + at);
    }
    if (!has_number)
        return;
    rf_text_add(episode, "%.*s", (int)(n.end - n.word), name + n.word);
    /* In a file's own name, only a camera's counts as one: it may as well be a part or a result. */
    const char *rest = name + n.end;
    rf_text_add(*rest == '/' || rf_names_camera(rest, strlen(rest)) ? camera : episode, "%s", rest);
}

/* Returns in `count` how many episodes there are. */
static rf_status assign_by_names(const rf_opener *o, rf_recordings *recordings, uint64_t *count)
{
    json_t *episodes = json_object();
    rf_status status = episodes ? RF_OK : rf_no_memory(o->err);
    for (size_t i = 0; status == RF_OK && i < recordings->all.count; i++) {
        rf_recording *r = &recordings->all.items[i];
        rf_text episode = {0}, camera = {0};
        if (!r->camera)
            continue;
        split_name(r->name, &episode, &camera);
        if (!json_object_get(episodes, episode.chars) &&
            json_object_set_new_nocheck(episodes, episode.chars,
                                        json_integer((json_int_t)json_object_size(episodes))) != 0)
            status = rf_no_memory(o->err);
        else
            status = rf_recording_assign(
                r, (uint64_t)json_integer_value(json_object_get(episodes, episode.chars)),
                camera.chars, o->err);
    }
    *count = json_object_size(episodes);
    json_decref(episodes);
    return status;
}

/* Videos before images, and those at the top before those further down. */
static rf_status assign_one_each(const rf_opener *o, rf_recordings *recordings, bool takes_top,
                                 uint64_t *count)
{
    bool has_videos = recordings->all.items->video.source;
    *count = 0;
    for (size_t i = 0; i < recordings->all.count; i++) {
        rf_recording *r = &recordings->all.items[i];
        rf_free(r->camera);
        r->camera = NULL;
        if ((r->video.source || !has_videos) && (!takes_top || !strchr(r->name, '/')))
            RF_TRY(rf_recording_assign(r, (*count)++, "", o->err));
    }
    return RF_OK;
}

/* Whether some episode has several cameras, whose names have been given. */
static rf_status assign_cameras(const rf_opener *o, rf_recordings *recordings, bool takes_top,
                                bool *has_cameras, uint64_t *count)
{
    size_t taken = 0;
    bool has_names = true;
    for (size_t i = 0; i < recordings->all.count; i++) {
        rf_recording *r = &recordings->all.items[i];
        if (takes_top && (!r->video.source || strchr(r->name, '/')))
            continue;
        RF_TRY(rf_recording_assign(r, 0, "", o->err));
        taken++;
        has_names = has_names && (!takes_top || rf_find_episode_number(r->name, strlen(r->name),
                                                                       &(rf_name_number){0}));
    }
    if (!has_names)
        return RF_OK;
    RF_TRY(assign_by_names(o, recordings, count));
    *has_cameras = *count < taken;
    for (size_t i = 0; i < recordings->all.count; i++) {
        const char *camera = recordings->all.items[i].camera;
        if (camera && strcmp(camera, RF_UNNAMED_CAMERA) != 0)
            return RF_OK;
    }
    *has_cameras = false;
    return RF_OK;
}

/* An episode is as long as its shortest recording, of those that are within a frame of its longest.
 */
static void set_lengths(rf_dataset *dataset, const rf_recordings *recordings)
{
    const rf_recording *all = recordings->all.items, *end = all + recordings->all.count;
    bool has_rate = false;
    for (const rf_recording *r = all; r < end; r++) {
        if (!r->camera)
            continue;
        dataset->starts[r->episode] = dataset->lengths[r->episode] =
            rf_max(dataset->lengths[r->episode], r->frames);
        if (!r->video.source || r->frames <= 1)
            continue;
        dataset->info.fps = !has_rate || dataset->info.fps == r->info.fps ? r->info.fps : 0;
        has_rate = true;
    }
    for (const rf_recording *r = all; r < end; r++)
        if (r->camera && r->frames + 1 == dataset->starts[r->episode])
            dataset->lengths[r->episode] = r->frames;
    rf_dataset_pack_episodes(dataset);
}

/* With `rows` there is an episode table, and space for each episode's row of it. */
static rf_status add_episodes(const rf_opener *o, rf_recordings *recordings, uint64_t episodes,
                              bool is_collection, uint64_t *rows)
{
    rf_dataset *dataset = o->dataset;
    if (rows)
        RF_TRY(rf_collection_keep_listed(o, recordings, rows, &episodes));
    RF_TRY(rf_dataset_set_episodes(dataset, episodes, o->err));
    RF_TRY(rf_recordings_measure(o, recordings, true));
    set_lengths(dataset, recordings);
    RF_TRY(rf_add_cameras(o, recordings, &(size_t){0}));
    for (size_t i = 0; is_collection && i < dataset->columns.count; i++)
        dataset->columns.items[i].column->takes_any_size = true;
    return is_collection ? rf_collection_describe(o, recordings, rows) : RF_OK;
}

rf_status rf_open_recordings(const rf_opener *o, rf_recordings *recordings, bool are_matches)
{
    rf_dataset *dataset = o->dataset;
    const char *asked = rf_opener_asked_layout(o);
    bool takes_top = false, has_cameras = false;
    uint64_t episodes;
    if (!recordings->all.count)
        return RF_DECLINED;
    bool has_videos = recordings->all.items->video.source;
    for (size_t i = 0; !are_matches && i < recordings->all.count; i++)
        takes_top |=
            recordings->all.items[i].video.source && !strchr(recordings->all.items[i].name, '/');
    if (asked ? strcasecmp(asked, CAMERAS) == 0 : !are_matches)
        RF_TRY(assign_cameras(o, recordings, takes_top, &has_cameras, &episodes));
    if (!has_cameras)
        RF_TRY(assign_one_each(o, recordings, takes_top, &episodes));
    if (has_cameras && takes_top)
        rf_dataset_note_former(dataset, false, "\"name\": \"" VIDEO_FILES "\"");
    dataset->info.format = has_videos ? "video" : "images";
    RF_TRY(rf_opener_set_layout(o, has_cameras ? CAMERAS : has_videos ? VIDEO_FILES : FRAMES));
    rf_opener_note_listing(o);
    bool is_collection = has_videos && !has_cameras;
    uint64_t *rows = is_collection && o->table ? rf_calloc(episodes, sizeof *rows) : NULL;
    if (is_collection && o->table && !rows)
        return rf_no_memory(o->err);
    rf_status status = add_episodes(o, recordings, episodes, is_collection, rows);
    rf_free(rows);
    return status;
}

static rf_status from_file(const rf_opener *o, rf_cursor head)
{
    rf_dataset *dataset = o->dataset;
    rf_video_file file = {.source = dataset->source, .id = rf_unique_id()};
    rf_video_info info;
    if (!rf_video_has_signature(head) && !rf_video_has_name(dataset->source->path))
        return RF_DECLINED;
    dataset->info.format = "video";
    RF_TRY(rf_opener_set_layout(o, VIDEO_FILES));
    RF_TRY(rf_opener_describe_video(o, &file, &info));
    dataset->info.fps = info.fps;
    RF_TRY(rf_dataset_set_one_episode(dataset, info.frames, o->err));
    RF_TRY(rf_opener_add_videos(o, RF_UNNAMED_CAMERA, &file));
    RF_TRY(rf_set_video_clock(dataset, 0, &file, &info, o->err));
    dataset->columns.items->column->takes_any_size = o->may_enter;
    return o->may_enter ? rf_collection_describe_one(o, &info) : RF_OK;
}

const rf_layout rf_video_files_layout = {
    .name = VIDEO_FILES,
    .from_file = from_file,
    .noun = "a video",
};
