/* A unit is the wanted frames that start from one key frame, and takes one pass. Its first range
 * is the pinned table, and the others are its packets, in the order of decoding. */
#include <inttypes.h>

#include "format/video/table.h"
#include "io/identity.h"

/* x264's and x265's, taken for files that are too short to show theirs. */
#define USUAL_KEY_INTERVAL 250

typedef struct video_column {
    rf_column column;
    rf_video_file file;
    uint32_t codec;
    uint64_t longest_gop;
    const float *levels;
} video_column;

static const rf_packet *packet_of(const rf_video_table *table, rf_rows rows, size_t i)
{
    return &table->packets[table->frames[rf_row(rows, i)]];
}

/* A pass that decodes fewer than this is not worth waiting for. */
#define LEAST_SHARED_PASS 4

/* The row at which a packet's frame is shown, if a pass for that row would start where this one
 * did. Where edits repeat frames the search may miss one, which only costs an offer. */
static bool find_shown(const rf_video_table *table, const rf_unit *unit, int64_t stamp,
                       uint64_t *row)
{
    if (stamp < 0 || (uint64_t)stamp >= table->packet_count ||
        table->packets[stamp].key != packet_of(table, unit->rows, 0)->key)
        return false;
    uint64_t low = 0, high = table->info.frames;
    while (low < high) {
        uint64_t middle = (low + high) / 2;
        if (table->packets[table->frames[middle]].time < table->packets[stamp].time)
            low = middle + 1;
        else
            high = middle;
    }
    *row = low;
    return low < table->info.frames && table->frames[low] == stamp;
}

static bool would_be_taken(const rf_video_table *table, const rf_unit *unit, rf_sink *sink,
                           uint64_t packet)
{
    uint64_t row;
    return sink->ops->would_take && find_shown(table, unit, (int64_t)packet, &row) &&
           sink->ops->would_take(sink, unit, row);
}

static uint64_t last_wanted(const rf_video_table *table, rf_rows rows)
{
    uint64_t last = 0;
    for (size_t i = 0; i < rows.count; i++)
        last = rf_max(last, table->frames[rf_row(rows, i)]);
    return last;
}

/* Where a pass ends: at the last packet up to `most` whose frame is wanted or would be taken. */
static uint64_t last_of_pass(const rf_video_table *table, const rf_unit *unit, rf_sink *sink,
                             uint64_t most)
{
    uint64_t least = last_wanted(table, unit->rows);
    while (most > least && !would_be_taken(table, unit, sink, most))
        most--;
    return most;
}

static uint64_t end_of_gop(const rf_video_table *table, uint64_t packet)
{
    while (packet + 1 < table->packet_count && table->packets[packet + 1].key != packet + 1)
        packet++;
    return packet;
}

static uint64_t rgb_bytes_of(const rf_video_params *params)
{
    return rf_video_rgb_bytes(params->width, params->height, params->orientation);
}

/* A small remote file has come whole with its index. */
static rf_status add_range(rf_plan *plan, rf_range range, rf_error *err)
{
    rf_cursor bytes;
    rf_status status =
        rf_index_peek(plan->index, range.source, range.offset, range.size, &bytes, err);
    if (status == RF_OK) {
        range.data = bytes.at;
        range.is_pinned = plan->needs_pins = true;
    }
    return status == RF_OK || status == RF_ABSENT ? rf_plan_range(plan, range, err) : status;
}

static rf_status add_unit(const rf_column *column, const rf_video_table *table,
                          rf_video_bytes bytes, rf_rows rows, rf_plan *plan, rf_error *err)
{
    rf_unit unit = {.column = column,
                    .rows = rows,
                    .scratch_bytes = rf_max(rgb_bytes_of(&table->info.params), column->row_bytes)};
    uint64_t key = packet_of(table, rows, 0)->key, last = last_wanted(table, rows);
    if (plan->sink->ops->would_take)
        last = last_of_pass(table, &unit, plan->sink, end_of_gop(table, last));
    RF_TRY(rf_plan_pinned(plan, (const uint8_t *)table, sizeof *table, 0, err));
    rf_range range = {.source = bytes.source};
    for (const rf_packet *packet = &table->packets[key]; packet <= &table->packets[last];
         packet++) {
        if (packet->offset & RF_PACKET_HELD || !packet->size)
            continue;
        if (range.size && range.offset + range.size != bytes.offset + packet->offset) {
            RF_TRY(add_range(plan, range, err));
            range.size = 0;
        }
        range.offset = range.size ? range.offset : bytes.offset + packet->offset;
        range.size += packet->size;
    }
    RF_TRY(add_range(plan, range, err));
    unit.extra_rows = rf_sub(last - key + 1, rows.count);
    unit.pass = last - key + 1 >= LEAST_SHARED_PASS ? key + 1 : 0;
    unit.tag = last;
    return rf_plan_unit(plan, unit, err);
}

static rf_status check_table(const rf_column *column, const rf_video_table *table, const char *path,
                             rf_error *err)
{
    uint64_t shape[2];
    rf_video_upright_shape(&table->info.params, shape);
    if (shape[0] != column->shape[0] || shape[1] != column->shape[1])
        return rf_fail(err, RF_ERR_CORRUPT,
                       "%s: its frames are %" PRIu64 "x%" PRIu64
                       ", but the column's first are %" PRIu64 "x%" PRIu64,
                       path, shape[1], shape[0], column->shape[1], column->shape[0]);
    if (column->dtype == RF_UINT16 && !table->info.grey_bits)
        return rf_fail(err, RF_ERR_CORRUPT,
                       "%s: it is not grey with over 8 bits, as the column's first is", path);
    /* Whichever frames were lost, the others may belong to other rows. */
    if (table->info.frames < column->rows)
        return rf_fail(err, RF_ERR_CORRUPT,
                       "%s: the video has %" PRIu64 " frames, but its episode has %" PRIu64 " rows",
                       path, table->info.frames, column->rows);
    return RF_OK;
}

static rf_status video_locate(const rf_column *column, rf_rows rows, rf_plan *plan, rf_error *err)
{
    rf_video_bytes bytes;
    const rf_video_table *table;
    plan->blame = rows.ids;
    RF_TRY(rf_video_table_get(&((const video_column *)column)->file, plan, &bytes, &table, err));
    RF_TRY(check_table(column, table, bytes.source->path, err));
    for (size_t first = 0, end = 1; first < rows.count; first = end++) {
        /* Edits may show frames again, so the times need not rise. */
        while (end < rows.count &&
               packet_of(table, rows, end)->key == packet_of(table, rows, first)->key &&
               packet_of(table, rows, end)->time > packet_of(table, rows, end - 1)->time)
            end++;
        RF_TRY(add_unit(column, table, bytes, rf_rows_between(rows, first, end), plan, err));
    }
    return RF_OK;
}

typedef struct pass {
    const rf_decode *work;
    const rf_video_table *table;
    rf_video_decoder *decoder;
    rf_video_frame frame;
    size_t delivered;
} pass;

/* The position among the unit's rows of a packet's frame, or their count if it is not wanted. */
static size_t find_row(const pass *p, const rf_packet *packet)
{
    rf_rows rows = p->work->unit->rows;
    size_t low = 0, high = rows.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (packet_of(p->table, rows, middle)->time < packet->time)
            low = middle + 1;
        else
            high = middle;
    }
    return low < rows.count && packet_of(p->table, rows, low) == packet ? low : rows.count;
}

/* The frame last received, in a form that the sink takes. */
static rf_status finish_frame(pass *p, rf_decoded *out, rf_error *err)
{
    const rf_decode *work = p->work;
    const float *levels = ((const video_column *)work->unit->column)->levels;
    *out = (rf_decoded){.data = work->scratch};
    if (levels)
        return rf_video_to_levels(p->decoder, levels, (float *)work->scratch, err);
    if (work->unit->column->dtype == RF_UINT16)
        return rf_video_to_grey(p->decoder, (uint16_t *)work->scratch, err);
    RF_TRY(rf_video_last_frame(p->decoder, &p->frame, err));
    if (work->sink->ops->takes_video_frames) {
        *out = (rf_decoded){.frame = &p->frame};
        return RF_OK;
    }
    return rf_video_to_rgb(work->codecs, &p->frame, RF_WHOLE_IMAGE, work->scratch, err);
}

/* The frame last received, which is no wanted one. */
static rf_status offer_frame(pass *p, int64_t stamp, rf_error *err)
{
    const rf_decode *work = p->work;
    uint64_t row;
    rf_decoded frame;
    if (!work->sink->ops->offer || !find_shown(p->table, work->unit, stamp, &row) ||
        !rf_sink_would_take(work->sink, work->unit, row))
        return RF_OK;
    RF_TRY(finish_frame(p, &frame, err));
    work->sink->ops->offer(work->sink, work->unit, row, frame);
    return RF_OK;
}

static rf_status deliver_frames(pass *p, rf_error *err)
{
    const rf_decode *work = p->work;
    rf_rows rows = work->unit->rows;
    for (;;) {
        int64_t stamp;
        rf_status status = rf_video_receive(p->decoder, &stamp, err);
        if (status != RF_OK)
            return status == RF_ABSENT ? RF_OK : status;
        /* Frames come in the order of showing. One that does not is missed, which is an error. */
        if (p->delivered == rows.count || stamp != p->table->frames[rf_row(rows, p->delivered)]) {
            RF_TRY(offer_frame(p, stamp, err));
            continue;
        }
        rf_decoded frame;
        RF_TRY(finish_frame(p, &frame, err));
        work->sink->ops->row(work->sink, &rows.ids[p->delivered++], frame);
        *work->blame = rows.ids[rf_min(p->delivered, rows.count - 1)];
    }
}

static rf_status run_pass(pass *p, rf_error *err)
{
    const rf_unit *unit = p->work->unit;
    const rf_video_table *table = p->table;
    const rf_packet *key = &table->packets[packet_of(table, unit->rows, 0)->key];
    const rf_range *range = p->work->ranges;
    rf_cursor input = {0};
    const rf_packet *last = &table->packets[last_of_pass(table, unit, p->work->sink, unit->tag)];
    for (const rf_packet *packet = key; packet <= last; packet++) {
        bool is_held = packet->offset & RF_PACKET_HELD;
        if (!is_held && packet->size && !input.left) {
            range++;
            input = rf_cursor_over(range->data, range->size);
        }
        rf_bytes bytes = {is_held        ? table->held + (packet->offset & ~RF_PACKET_HELD)
                          : packet->size ? rf_take(&input, packet->size)
                                         : NULL,
                          packet->size};
        int64_t number = packet - table->packets;
        rf_video_packet sent = {.bytes = bytes,
                                .stamp = packet->time < key->time ? RF_VIDEO_LEADING : number,
                                .is_key = packet->key == number,
                                .is_wanted =
                                    find_row(p, packet) < unit->rows.count ||
                                    would_be_taken(table, unit, p->work->sink, (uint64_t)number)};
        rf_status status = rf_video_send(p->decoder, sent, err);
        if (status == RF_DECLINED)
            continue;
        RF_TRY(status);
        ++*p->work->frames;
        RF_TRY(deliver_frames(p, err));
    }
    RF_TRY(rf_video_drain(p->decoder, err));
    RF_TRY(deliver_frames(p, err));
    if (p->delivered < unit->rows.count)
        return rf_fail(err, RF_ERR_CORRUPT, "the video is damaged: its packet gives no frame");
    return RF_OK;
}

static rf_status video_decode(const rf_decode *work, rf_error *err)
{
    pass p = {.work = work, .table = (const rf_video_table *)work->ranges->data};
    rf_status status =
        rf_video_begin(work->codecs, &p.table->info.params, p.table->setup,
                       ((const video_column *)work->unit->column)->file.id, &p.decoder, err);
    if (status == RF_OK)
        status = run_pass(&p, err);
    if (status != RF_OK)
        rf_error_name_file(err, work->ranges[1].source->path);
    return status;
}

static rf_status video_identify(const rf_column *column, uint64_t row, rf_plan *plan,
                                rf_digest *digest, rf_error *err)
{
    const video_column *video = (const video_column *)column;
    rf_video_identify_decoders(digest);
    rf_digest_bytes(digest, video->levels,
                    video->levels ? RF_VIDEO_LEVELS * sizeof *video->levels : 0);
    if (video->file.source)
        return rf_source_identify(plan->index, video->file.source, digest, err);
    rf_digest_number(digest, video->file.blob_row);
    return rf_column_identify(video->file.blobs, video->file.blob_row, plan, digest, err);
}

static void video_describe(const rf_column *column, rf_text *text)
{
    const video_column *video = (const video_column *)column;
    rf_text_add(text, "%s video, up to %" PRIu64 " frames to a key frame",
                rf_video_codec_name(video->codec), video->longest_gop);
}

static void video_destroy(rf_column *column)
{
    video_column *video = (video_column *)column;
    rf_source_release(video->file.source);
    rf_column_release(video->file.blobs);
    rf_free(video);
}

const rf_video_file *rf_video_column_file(const rf_column *column)
{
    return column && column->ops->locate == video_locate ? &((const video_column *)column)->file
                                                         : NULL;
}

typedef struct finding {
    const rf_column *column;
    rf_plan *plan;
    rf_video_bytes bytes;
} finding;

static rf_status find_checked(void *user, size_t step, rf_error *err)
{
    finding *f = user;
    const rf_video_table *table;
    RF_TRY(rf_video_table_get(rf_video_column_file(f->column), f->plan, &f->bytes, &table, err));
    return check_table(f->column, table, f->bytes.source->path, err);
}

rf_status rf_video_column_bytes(const rf_column *column, rf_plan *plan, rf_range *out,
                                rf_error *err)
{
    finding f = {.column = column, .plan = plan};
    RF_TRY(rf_index_run(plan->index, find_checked, &f, 1, err));
    *out = (rf_range){.source = f.bytes.source, .offset = f.bytes.offset, .size = f.bytes.size};
    return RF_OK;
}

rf_status rf_video_column_create(const rf_video_file *file, uint64_t rows,
                                 const rf_video_info *like, const float *levels, rf_column **out,
                                 rf_error *err)
{
    static const rf_column_ops ops = {.locate = video_locate,
                                      .decode = video_decode,
                                      .describe = video_describe,
                                      .destroy = video_destroy,
                                      .identify = video_identify};
    video_column *video = rf_calloc(1, sizeof *video);
    if (!video)
        return rf_no_memory(err);
    rf_dtype dtype = levels ? RF_FLOAT32 : like->grey_bits ? RF_UINT16 : RF_UINT8;
    uint64_t shape[] = {rows, 0, 0, dtype == RF_UINT8 ? 3 : 1};
    rf_video_upright_shape(&like->params, shape + 1);
    rf_column_init(&video->column, &ops, dtype, shape, 4);
    rf_column_declare_image(&video->column);
    video->column.is_frames = video->column.is_costly = true;
    video->column.key_interval = like->longest_gop < like->frames
                                     ? like->longest_gop
                                     : rf_max(like->frames, USUAL_KEY_INTERVAL);
    video->column.rgb_bytes = rgb_bytes_of(&like->params);
    video->column.cached_bytes =
        dtype == RF_UINT8 ? video->column.row_bytes / 2 : 0; /* nearly all are 4:2:0 */
    video->column.decoder_bytes = rf_video_decoder_bytes(&like->params);
    /* Other files of the column may be busier. */
    video->column.unit_bytes = rf_add(rf_max(rgb_bytes_of(&like->params), video->column.row_bytes),
                                      rf_mul(like->largest_gop_bytes, 4));
    video->file = *file;
    video->levels = levels;
    if (file->source)
        rf_source_retain(file->source);
    else
        rf_column_retain(file->blobs);
    video->codec = like->params.codec;
    video->longest_gop = like->longest_gop;
    *out = &video->column;
    return RF_OK;
}
