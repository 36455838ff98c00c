/* Raw DROID: an episode's folder has trajectory.h5, metadata_ID.json and recordings/MP4/SERIAL.mp4.
 * The serials differ between laboratories, and the metadata says which camera each is. */
#include <inttypes.h>

#include "layout/folder/folder.h"

#define VIDEOS "recordings/MP4/"
#define SERIAL_KEY "_cam_serial"

static rf_status parse(void *out, rf_cursor text, rf_error *err)
{
    return rf_json_parse(text.at, text.left, out, err);
}

/* What follows the serial, such as "-stereo", stays. */
static rf_status name_camera(rf_recording *r, const char *file, json_t *metadata, rf_error *err)
{
    for (void *at = json_object_iter(metadata); at; at = json_object_iter_next(metadata, at)) {
        const char *key = json_object_iter_key(at),
                   *serial = json_string_value(json_object_iter_value(at));
        if (!serial || !*serial || !rf_path_has_suffix(key, SERIAL_KEY) ||
            strncmp(file, serial, strlen(serial)) != 0 || !strchr("-_", file[strlen(serial)]))
            continue;
        rf_path name = rf_path_of("%.*s%s", (int)(strlen(key) - strlen(SERIAL_KEY)), key,
                                  file + strlen(serial));
        return rf_recording_assign(r, r->episode, name.chars, err);
    }
    return RF_OK;
}

/* In the inventory an episode's metadata comes before its videos, which are in the same order. */
rf_status rf_droid_name_cameras(const rf_opener *o, const rf_inventory *inventory,
                                rf_recordings *recordings)
{
    const rf_item *latest = NULL, *parsed = NULL;
    json_t *metadata = NULL;
    rf_status status = RF_OK;
    for (size_t i = 0, video = 0; status == RF_OK && i < inventory->items.count; i++) {
        const rf_item *item = &inventory->items.items[i];
        latest = item->kind == RF_ITEM_METADATA ? item : latest;
        if (item->kind != RF_ITEM_VIDEO)
            continue;
        rf_recording *r = &recordings->all.items[video++];
        size_t folder = latest ? (size_t)(rf_path_name(latest->path) - latest->path) : 0;
        if (!latest || !r->camera || strncmp(r->name, latest->path, folder) != 0 ||
            strncmp(r->name + folder, VIDEOS, strlen(VIDEOS)) != 0)
            continue;
        if (parsed != latest) {
            json_decref(metadata);
            metadata = NULL;
            status = rf_opener_read_file(o, (parsed = latest)->path, parse, &metadata);
        }
        if (status == RF_OK)
            status = name_camera(r, r->name + folder + strlen(VIDEOS), metadata, o->err);
    }
    json_decref(metadata);
    return status;
}

bool rf_droid_has_recorded(const rf_recording *recording)
{
    return strstr(recording->name, VIDEOS);
}

/* Its recorder stops the cameras a step before the trajectory. */
void rf_droid_trim_episodes(const rf_opener *o, const rf_recordings *recordings)
{
    uint64_t trimmed = 0, last = RF_UNKNOWN;
    for (size_t i = 0; i < recordings->all.count; i++) {
        const rf_recording *r = &recordings->all.items[i];
        if (!r->camera || !rf_droid_has_recorded(r) || r->frames == RF_UNKNOWN ||
            r->episode == last || r->frames + 1 != o->dataset->lengths[r->episode])
            continue;
        o->dataset->lengths[last = r->episode]--;
        trimmed++;
    }
    if (trimmed)
        rf_dataset_note(o->dataset,
                        "left out the last row of %" PRIu64
                        " episode%s, for which the videos have no frame",
                        trimmed, trimmed == 1 ? "" : "s");
}
