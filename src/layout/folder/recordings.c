/* From videos and numbered images to recordings. */
#include <stdlib.h>

#include <libavutil/eval.h>

#include "layout/folder/folder.h"
#include "layout/naming.h"

typedef struct frame {
    rf_item *item;
    char *recording;
    rf_name_number number; /* in the path */
    double value;          /* of that, if it has a fraction, which the natural order gets wrong */
} frame;

typedef RF_VEC(frame) frame_list;

static rf_name_number frame_number(const rf_item *item)
{
    rf_name_number n = {.end = (size_t)(rf_path_name(item->path) - item->path)},
                   best = {.is_label = true};
    while (rf_next_number(item->path, item->stem_end, &n))
        if (n.word == n.start && (best.is_label || !n.is_label))
            best = n;
    return best;
}

static rf_status add_frame(frame_list *frames, rf_item *item, rf_error *err)
{
    frame own = {.item = item, .number = frame_number(item)};
    rf_path digits =
        rf_path_of("%.*s", (int)(own.number.end - own.number.start), item->path + own.number.start);
    own.value =
        digits.chars[strspn(digits.chars, RF_DIGITS ".")] ? 0 : av_strtod(digits.chars, NULL);
    own.recording = rf_format("%.*s%.*s", (int)own.number.start, item->path,
                              (int)(item->stem_end - own.number.end), item->path + own.number.end);
    if (own.recording && RF_VEC_APPEND(*frames, &own, 1))
        return RF_OK;
    rf_free(own.recording);
    return rf_no_memory(err);
}

static int by_recording(const void *first, const void *second)
{
    const frame *a = first, *b = second;
    int order = rf_natural_compare(a->recording, b->recording);
    if (order || a->value != b->value)
        return order ? order : a->value < b->value ? -1 : 1;
    return (a->item > b->item) - (a->item < b->item);
}

static size_t end_of_recording(const frame_list *frames, size_t first)
{
    size_t end = first + 1;
    while (end < frames->count &&
           strcmp(frames->items[end].recording, frames->items[first].recording) == 0)
        end++;
    return end;
}

static bool have_one_stem(const rf_item *a, const rf_item *b)
{
    return a->stem_end == b->stem_end && strncmp(a->path, b->path, a->stem_end) == 0;
}

/* Where a number has both a JPEG and a PNG, as of colour and depth, each kind is a recording. */
static rf_status part_by_suffix(frame_list *frames, rf_error *err)
{
    frame *all = frames->items;
    for (size_t first = 0, end; first < frames->count; first = end) {
        bool has_twins = false;
        end = end_of_recording(frames, first);
        for (size_t i = first + 1; i < end; i++)
            has_twins |= have_one_stem(all[i - 1].item, all[i].item);
        for (size_t i = first; has_twins && i < end; i++) {
            char *name =
                rf_format("%s/%s", all[i].recording, all[i].item->path + all[i].item->stem_end + 1);
            if (!name)
                return rf_no_memory(err);
            rf_free(all[i].recording);
            all[i].recording = name;
        }
        if (has_twins)
            qsort(all + first, end - first, sizeof *all, by_recording);
    }
    return RF_OK;
}

static rf_recording *add_recording(rf_recordings *out, const char *name, size_t length,
                                   size_t count)
{
    rf_recording *r = RF_VEC_PUSH(out->all);
    if (r)
        *r = (rf_recording){.name = rf_strndup(name, length),
                            .first = out->files.count,
                            .count = count,
                            .frames = RF_UNKNOWN};
    return r && r->name ? r : NULL;
}

static rf_status add_frames(frame_list *frames, rf_recordings *out, rf_error *err)
{
    if (frames->count)
        qsort(frames->items, frames->count, sizeof(frame), by_recording);
    RF_TRY(part_by_suffix(frames, err));
    for (size_t first = 0, end; first < frames->count; first = end) {
        const char *name = frames->items[first].recording;
        end = end_of_recording(frames, first);
        rf_recording *r = add_recording(out, name, strlen(name), end - first);
        if (!r)
            return rf_no_memory(err);
        r->frames = r->count;
        for (size_t i = first; i < end; i++)
            if (!RF_VEC_APPEND(out->files, &frames->items[i].item, 1))
                return rf_no_memory(err);
    }
    return RF_OK;
}

static rf_status add_video(const rf_opener *o, rf_item *item, rf_recordings *out)
{
    const rf_source *root = o->dataset->source;
    rf_recording *r = add_recording(out, item->path, item->stem_end, 1);
    if (r)
        r->video =
            (rf_video_file){.source = rf_source_create(root, "%s/%s", root->path, item->path),
                            .id = rf_unique_id()};
    return r && r->video.source && RF_VEC_APPEND(out->files, &item, 1) ? RF_OK
                                                                       : rf_no_memory(o->err);
}

rf_status rf_recordings_find(const rf_opener *o, rf_inventory *inventory, rf_recordings *out)
{
    frame_list frames = {0};
    rf_status status = RF_OK;
    for (size_t i = 0; status == RF_OK && i < inventory->items.count; i++) {
        rf_item *item = &inventory->items.items[i];
        if (item->kind == RF_ITEM_VIDEO)
            status = add_video(o, item, out);
        else if (item->kind == RF_ITEM_FRAME)
            status = add_frame(&frames, item, o->err);
    }
    if (status == RF_OK)
        status = add_frames(&frames, out, o->err);
    for (size_t i = 0; i < frames.count; i++)
        rf_free(frames.items[i].recording);
    rf_free(frames.items);
    return status;
}

rf_status rf_recording_assign(rf_recording *recording, uint64_t episode, const char *words,
                              rf_error *err)
{
    rf_text name = {0};
    while (*(words += strspn(words, RF_SEPARATORS))) {
        size_t length = strcspn(words, "/"), kept = length;
        while (strchr(RF_SEPARATORS, words[kept - 1]))
            kept--;
        bool is_number = strspn(words, RF_DIGITS) && !*name.chars;
        if (!rf_is_media_word(words, kept))
            rf_text_add(&name, "%s%.*s",
                        is_number     ? "camera_"
                        : *name.chars ? "/"
                                      : "",
                        (int)kept, words);
        words += length;
    }
    rf_free(recording->camera);
    recording->camera = rf_strdup(*name.chars ? name.chars : RF_UNNAMED_CAMERA);
    recording->episode = episode;
    return recording->camera ? RF_OK : rf_no_memory(err);
}

void rf_recordings_free(rf_recordings *recordings)
{
    for (size_t i = 0; i < recordings->all.count; i++) {
        rf_free(recordings->all.items[i].name);
        rf_free(recordings->all.items[i].camera);
        rf_source_release(recordings->all.items[i].video.source);
    }
    rf_free(recordings->all.items);
    rf_free(recordings->files.items);
    *recordings = (rf_recordings){0};
}
