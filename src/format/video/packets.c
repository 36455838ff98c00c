/* A view says which frames its rows are only by planning them, so that is what is done here. */
#include "format/video/packets.h"

#include "format/video/table.h"

#define PLANNED_ROWS 1024

typedef struct search {
    const rf_column *column;
    uint64_t first, rows; /* of the column */
    rf_plan *plan;
    uint64_t done;
    const rf_video_file *file;
    uint64_t first_frame;
    bool is_run;
    rf_packet_run *run;
} search;

static void check_unit(search *s, const rf_unit *unit)
{
    const rf_video_file *file = rf_video_column_file(unit->column);
    if (!s->file && unit->rows.ids[0] == s->first) {
        s->file = file;
        s->first_frame = rf_row(unit->rows, 0);
    }
    s->is_run &= file && file == s->file && !unit->outer && !unit->pipeline;
    for (size_t i = 0; i < unit->rows.count; i++)
        s->is_run &= rf_row(unit->rows, i) - s->first_frame == unit->rows.ids[i] - s->first;
}

static rf_status locate_some(void *user, size_t step, rf_error *err)
{
    static const rf_sink_ops no_ops = {0};
    search *s = user;
    uint64_t ids[PLANNED_ROWS];
    rf_rows rows = {.ids = ids, .count = rf_min(s->rows - s->done, PLANNED_ROWS)};
    rf_sink sink = {.ops = &no_ops};
    for (size_t i = 0; i < rows.count; i++)
        ids[i] = s->first + s->done + i;
    s->plan->sink = &sink;
    rf_status status = s->column->ops->locate(s->column, rows, s->plan, err);
    for (size_t i = 0; status == RF_OK && i < s->plan->units.count; i++)
        check_unit(s, &s->plan->units.items[i]);
    rf_plan_clear(s->plan);
    s->plan->sink = NULL;
    s->plan->blame = NULL;
    return status;
}

static rf_status find_frames(search *s, rf_error *err)
{
    const rf_column *column = s->column;
    s->is_run = column->decoder_bytes && !column->delivers_inline && column->dtype == RF_UINT8;
    for (; s->is_run && s->done < s->rows; s->done += PLANNED_ROWS)
        RF_TRY(rf_index_run(s->plan->index, locate_some, s, 1, err));
    return s->is_run && s->file ? RF_OK : RF_DECLINED;
}

rf_status rf_video_behind(const rf_column *column, uint64_t row, rf_plan *plan,
                          const rf_video_file **out, rf_error *err)
{
    search s = {.column = column, .first = row, .rows = 1, .plan = plan};
    RF_TRY(find_frames(&s, err));
    *out = s.file;
    return RF_OK;
}

/* H.264 and HEVC must have the sizes of their units, as MP4 does, and not start codes. */
static bool fits_mp4(const rf_video_table *table)
{
    const rf_video_params *params = &table->info.params;
    const char *codec = rf_video_codec_name(params->codec);
    if (params->orientation)
        return false;
    if (strcmp(codec, "h264") == 0 || strcmp(codec, "hevc") == 0)
        return params->setup_bytes > 4 && table->setup[0] == 1;
    return strcmp(codec, "av1") == 0 || strcmp(codec, "vp9") == 0;
}

static bool place_packets(const search *s, const rf_video_table *table, uint64_t offset)
{
    const uint32_t *frames = table->frames + s->first_frame;
    rf_packet_run *run = s->run;
    memset(run->packets.items, 0, s->rows * sizeof *run->packets.items);
    for (uint64_t i = 0; i < s->rows; i++) {
        const rf_packet *packet = &table->packets[frames[i]];
        uint64_t place = (uint64_t)frames[i] - frames[0];
        if (place >= s->rows || run->packets.items[place].size || !packet->size ||
            packet->size > INT32_MAX || packet->offset & RF_PACKET_HELD ||
            packet->key < frames[0] || packet->key > frames[i])
            return false;
        run->packets.items[place] = (rf_placed_packet){offset + packet->offset, packet->size,
                                                       (uint32_t)i, packet->key == frames[i]};
        run->delay = (uint32_t)rf_max(run->delay, rf_sub(place, i));
    }
    return true;
}

/* Without `rows`, it takes all frames. */
static rf_status list_packets(void *user, size_t step, rf_error *err)
{
    search *s = user;
    rf_packet_run *run = s->run;
    rf_video_bytes bytes;
    const rf_video_table *table;
    RF_TRY(rf_video_table_get(s->file, s->plan, &bytes, &table, err));
    s->rows = s->rows ? s->rows : table->info.frames;
    s->is_run =
        s->rows && rf_within(s->first_frame, s->rows, table->info.frames) && fits_mp4(table);
    if (!s->is_run)
        return RF_OK;
    run->source = rf_source_retain((rf_source *)bytes.source);
    run->params = table->info.params;
    if (!RF_VEC_APPEND(run->setup, table->setup, run->params.setup_bytes) ||
        !RF_VEC_APPEND(run->packets, NULL, s->rows) || !run->packets.items)
        return rf_no_memory(err);
    s->is_run = place_packets(s, table, bytes.offset);
    return RF_OK;
}

static rf_status make_run(search *s, rf_packet_run **out, rf_error *err)
{
    if (!(s->run = rf_calloc(1, sizeof *s->run)))
        return rf_no_memory(err);
    rf_status status = rf_index_run(s->plan->index, list_packets, s, 1, err);
    if (status == RF_OK && s->is_run) {
        *out = s->run;
        return RF_OK;
    }
    rf_packet_run_free(s->run);
    return status == RF_OK ? RF_DECLINED : status;
}

rf_status rf_packet_run_find(const rf_column *column, uint64_t first, uint64_t rows, rf_plan *plan,
                             rf_packet_run **out, rf_error *err)
{
    search s = {.column = column, .first = first, .rows = rows, .plan = plan};
    RF_TRY(find_frames(&s, err));
    return make_run(&s, out, err);
}

rf_status rf_packet_run_of_file(const char *path, rf_plan *plan, rf_packet_run **out, rf_error *err)
{
    rf_video_file file = {.source = rf_source_create(NULL, "%s", path), .id = rf_unique_id()};
    if (!file.source)
        return rf_no_memory(err);
    rf_status status = make_run(&(search){.plan = plan, .file = &file}, out, err);
    rf_source_release(file.source);
    return status == RF_DECLINED
               ? rf_fail(err, RF_ERR_UNSUPPORTED, "%s: its packets are not one to a frame", path)
               : status;
}

void rf_packet_run_free(rf_packet_run *run)
{
    if (!run)
        return;
    rf_source_release(run->source);
    rf_free(run->setup.items);
    rf_free(run->packets.items);
    rf_free(run);
}
