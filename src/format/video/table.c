#include "format/video/table.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "base/sort.h"
#include "os/system.h"

/* Key frames to go back over for a frame that is shown before them. Encoders need one. */
#define MOST_KEYS_BACK 4

bool rf_video_has_name(const char *name)
{
    static const char *const suffixes[] = {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi",
                                           ".ts",  ".mts", ".flv", ".ivf", ".h264", ".hevc"};
    const char *suffix = strrchr(name, '.');
    for (size_t i = 0; suffix && i < RF_COUNT_OF(suffixes); i++)
        if (strcasecmp(suffix, suffixes[i]) == 0)
            return true;
    return false;
}

bool rf_video_has_signature(rf_cursor head)
{
    return head.left >= 12 &&
           (memcmp(head.at + 4, "ftyp", 4) == 0 || memcmp(head.at, "\x1a\x45\xdf\xa3", 4) == 0 ||
            memcmp(head.at + 8, "AVI ", 4) == 0);
}

uint32_t rf_orientation_of(rf_display_matrix m)
{
    uint32_t mirror = m.a * m.d < m.b * m.c ? RF_MIRRORED : 0;
    double a = mirror ? -m.a : m.a, b = mirror ? -m.b : m.b;
    if (fabs(a) >= fabs(b))
        return mirror | (a < 0 ? 2 : 0);
    return mirror | (b > 0 ? 1 : 3);
}

static rf_status link_keys(rf_video_draft *draft, uint64_t file_bytes, rf_video_info *info,
                           rf_error *err)
{
    uint32_t keys[MOST_KEYS_BACK] = {0}, key_count = 0;
    uint64_t gop = 0, gop_bytes = 0;
    for (uint32_t p = 0; p < draft->packets.count; p++) {
        rf_packet *packet = &draft->packets.items[p];
        if (packet->size > RF_MAX_ROW_BYTES ||
            (!(packet->offset & RF_PACKET_HELD) &&
             !rf_within(packet->offset, packet->size, file_bytes)))
            return rf_fail(err, RF_ERR_TRUNCATED,
                           "packet %u lies past the end of the video, which is truncated", p);
        if (packet->key == p) {
            keys[key_count++ % MOST_KEYS_BACK] = p;
            gop = gop_bytes = 0;
        }
        info->longest_gop = rf_max(info->longest_gop, ++gop);
        info->largest_gop_bytes = rf_max(info->largest_gop_bytes, gop_bytes += packet->size);
        for (uint32_t back = 1; back <= rf_min(key_count, MOST_KEYS_BACK); back++) {
            uint32_t key = keys[(key_count - back) % MOST_KEYS_BACK];
            if (packet->key == RF_NO_KEY && draft->packets.items[key].time <= packet->time)
                packet->key = key;
        }
    }
    return RF_OK;
}

static int by_time(const void *a, const void *b, const void *packets)
{
    uint32_t p = *(const uint32_t *)a, q = *(const uint32_t *)b;
    int64_t x = ((const rf_packet *)packets)[p].time, y = ((const rf_packet *)packets)[q].time;
    return x != y ? (x > y) - (x < y) : (p > q) - (p < q);
}

/* Counts the frames, and lists them if `out` is set. One with no key frame is never shown. */
static uint64_t list_frames(const rf_video_draft *draft, uint32_t *out)
{
    uint64_t count = 0;
    for (size_t e = 0; e < draft->edits.count; e++) {
        rf_edit edit = draft->edits.items[e];
        uint64_t first = count;
        for (uint32_t p = 0; p < draft->packets.count; p++) {
            const rf_packet *packet = &draft->packets.items[p];
            if (packet->key == RF_NO_KEY || packet->time < edit.from || packet->time >= edit.to)
                continue;
            if (out)
                out[count] = p;
            count++;
        }
        if (out)
            rf_sort(out + first, count - first, sizeof *out, by_time, draft->packets.items);
    }
    return count;
}

double rf_video_time_of(const rf_video_table *table, uint64_t frame, double rate)
{
    const rf_packet *packets = table->packets;
    return table->tick > 0 ? ((double)packets[table->frames[frame]].time -
                              (double)packets[table->frames[0]].time) *
                                 table->tick
                           : (double)frame / rate;
}

/* Times are rounded to ticks, so a usual rate that explains them to within one is the rate. */
static double steady_rate(const rf_video_table *table)
{
    if (table->info.frames < 2 || !(table->tick > 0))
        return 0;
    double steps = (double)(table->info.frames - 1);
    double seconds = rf_video_time_of(table, table->info.frames - 1, 0), rate = steps / seconds;
    for (uint64_t frame = 1; frame < table->info.frames; frame++)
        if (!(fabs(rf_video_time_of(table, frame, 0) * rate - (double)frame) <= 0.25))
            return 0;
    const double usual[] = {round(rate), round(rate * 1.001) * 1000 / 1001,
                            round(rate * 100) / 100};
    for (size_t i = 0; i < RF_COUNT_OF(usual); i++)
        if (usual[i] > 0 && fabs(steps / usual[i] - seconds) < 0.99 * table->tick)
            return usual[i];
    return rate;
}

static void *append(uint8_t **at, const void *data, size_t bytes)
{
    void *start = *at;
    if (data && bytes)
        memcpy(start, data, bytes);
    *at += bytes;
    return start;
}

static rf_status store(rf_video_draft *draft, uint64_t file_bytes, rf_index_reader *index,
                       rf_key key, rf_cursor *out, rf_error *err)
{
    rf_video_info info = {.params = draft->params, .grey_bits = draft->grey_bits};
    info.params.setup_bytes = (uint32_t)draft->setup.count;
    uint64_t pixels = (uint64_t)info.params.width * info.params.height;
    if (!pixels || pixels > RF_MAX_ROW_BYTES / 3)
        return rf_fail(err, RF_ERR_CORRUPT, "its frames are said to be %ux%u", info.params.width,
                       info.params.height);
    RF_TRY(link_keys(draft, file_bytes, &info, err));
    info.frames = list_frames(draft, NULL);
    size_t packet_bytes = draft->packets.count * sizeof(rf_packet);
    size_t size = sizeof(rf_video_table) + packet_bytes + info.frames * sizeof(uint32_t) +
                  draft->setup.count + draft->held.count;
    uint8_t *at;
    RF_TRY(rf_index_create(index, key, size, &at, err));
    *out = rf_cursor_over(at, size);
    rf_video_table *table = append(&at, NULL, sizeof *table);
    *table = (rf_video_table){.info = info,
                              .packet_count = draft->packets.count,
                              .tick = draft->edits.count == 1 ? draft->tick : 0};
    table->packets = append(&at, draft->packets.items, packet_bytes);
    uint32_t *frames = append(&at, NULL, info.frames * sizeof *frames);
    list_frames(draft, frames);
    table->frames = frames;
    table->info.fps = steady_rate(table);
    double seconds =
        info.frames && table->tick > 0 ? rf_video_time_of(table, info.frames - 1, 0) : 0;
    table->info.mean_fps = table->info.fps > 0 || !(seconds > 0)
                               ? table->info.fps
                               : (double)(info.frames - 1) / seconds;
    table->setup = append(&at, draft->setup.items, draft->setup.count);
    table->held = append(&at, draft->held.items, draft->held.count);
    rf_index_publish(index);
    return RF_OK;
}

void rf_video_draft_clear(rf_video_draft *draft)
{
    rf_free(draft->setup.items);
    rf_free(draft->held.items);
    rf_free(draft->packets.items);
    rf_free(draft->edits.items);
    *draft = (rf_video_draft){0};
}

static rf_status build(rf_plan *plan, rf_video_bytes file, rf_key key, rf_cursor *out,
                       rf_error *err)
{
    rf_video_draft draft = {0};
    size_t pins_before = plan->index->pins.count;
    rf_status status = rf_mp4_read(plan->index, file, &draft, err);
    if (status == RF_DECLINED) {
        rf_video_draft_clear(&draft);
        status = rf_video_scan_once(plan, file, &draft, err);
    }
    if (status == RF_OK) {
        rf_index_unpin(plan->index, pins_before);
        status = store(&draft, file.size, plan->index, key, out, err);
    }
    rf_video_draft_clear(&draft);
    return status;
}

static rf_status find_bytes(const rf_video_file *file, rf_plan *plan, rf_video_bytes *out,
                            rf_error *err)
{
    if (file->source) {
        RF_TRY(rf_index_probe(plan->index, file->source, err));
        *out = (rf_video_bytes){file->source, 0, file->source->size};
        return RF_OK;
    }
    rf_range range;
    RF_TRY(file->blobs->ops->place(file->blobs, file->blob_row, plan, &range, err));
    *out = (rf_video_bytes){range.source, range.offset, range.size};
    return RF_OK;
}

rf_status rf_video_table_get(const rf_video_file *file, rf_plan *plan, rf_video_bytes *bytes,
                             const rf_video_table **out, rf_error *err)
{
    RF_TRY(find_bytes(file, plan, bytes, err));
    rf_key key = {file->id, 0, 0};
    rf_cursor object;
    rf_status status = rf_index_find(plan->index, key, &object, err);
    if (status == RF_ABSENT)
        status = build(plan, *bytes, key, &object, err);
    if (status == RF_OK)
        *out = (const rf_video_table *)object.at;
    else if (status < 0)
        rf_error_name_file(err, bytes->source->path);
    return status;
}

rf_status rf_video_describe(const rf_video_file *file, rf_plan *plan, rf_video_info *out,
                            rf_error *err)
{
    rf_video_bytes bytes;
    const rf_video_table *table;
    RF_TRY(rf_video_table_get(file, plan, &bytes, &table, err));
    *out = table->info;
    return RF_OK;
}

static double crf_in(const void *bytes, size_t size)
{
    static const char key[] = " crf=";
    const char *at = size ? rf_os_search(bytes, size, key, strlen(key)) : NULL;
    if (!at)
        return -1;
    rf_cursor rest = rf_cursor_over(at, size - (size_t)(at - (const char *)bytes));
    rf_take(&rest, strlen(key));
    double crf = 0;
    for (int digits = 0; digits < 2 && rest.left && *rest.at >= '0' && *rest.at <= '9'; digits++)
        crf = crf * 10 + (rf_take_u8(&rest) - '0');
    return crf;
}

rf_status rf_video_find_crf(const rf_video_file *file, rf_plan *plan, double *out, rf_error *err)
{
    rf_video_bytes bytes;
    const rf_video_table *table;
    rf_cursor head;
    RF_TRY(rf_video_table_get(file, plan, &bytes, &table, err));
    *out = crf_in(table->setup, table->info.params.setup_bytes);
    if (*out >= 0 || !table->packet_count || table->packets->offset & RF_PACKET_HELD)
        return RF_OK;
    RF_TRY(rf_index_get(plan->index, bytes.source, bytes.offset + table->packets->offset,
                        rf_min(table->packets->size, RF_KIB(4)), &head, err));
    *out = crf_in(head.at, head.left);
    return RF_OK;
}

rf_status rf_video_frame_at(const rf_video_file *file, rf_plan *plan, double seconds, double rate,
                            double tolerance, uint64_t *out, rf_error *err)
{
    rf_video_bytes bytes;
    const rf_video_table *table;
    RF_TRY(rf_video_table_get(file, plan, &bytes, &table, err));
    uint64_t count = table->info.frames, low = 0;
    for (uint64_t high = count; high - low > 1;)
        *(rf_video_time_of(table, (low + high) / 2, rate) <= seconds ? &low : &high) =
            (low + high) / 2;
    *out = low + (low + 1 < count && rf_video_time_of(table, low + 1, rate) - seconds <
                                         seconds - rf_video_time_of(table, low, rate));
    if (count && fabs(rf_video_time_of(table, *out, rate) - seconds) * rate <= tolerance)
        return RF_OK;
    return rf_fail(err, RF_ERR_CORRUPT,
                   "%s: it has no frame at %.4f s; the nearest of its %" PRIu64 " is at %.4f s",
                   bytes.source->path, seconds, count,
                   count ? rf_video_time_of(table, *out, rate) : 0);
}
