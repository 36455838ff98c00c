/* When a video's frames are shown, as a column. */
#include "format/video/table.h"

typedef struct times_column {
    rf_column column;
    rf_video_file file;
} times_column;

static rf_status locate(const rf_column *column, rf_rows rows, rf_plan *plan, rf_error *err)
{
    rf_video_bytes bytes;
    const rf_video_table *table;
    plan->blame = rows.ids;
    RF_TRY(rf_video_table_get(&((const times_column *)column)->file, plan, &bytes, &table, err));
    if (!(table->tick > 0) || table->info.frames < column->rows)
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "%s: it does not say when its frames are shown: give the clock's fps",
                       bytes.source->path);
    for (size_t i = 0; i < rows.count; i++) {
        double seconds = rf_video_time_of(table, rf_row(rows, i), 0);
        rf_sink_row(plan->sink, &rows.ids[i], (const uint8_t *)&seconds);
    }
    return RF_OK;
}

static void describe(const rf_column *column, rf_text *text)
{
    rf_text_add(text, "a video's times");
}

static void destroy(rf_column *column)
{
    rf_source_release(((times_column *)column)->file.source);
    rf_free(column);
}

rf_status rf_video_times_column_create(const rf_video_file *file, uint64_t rows, rf_column **out,
                                       rf_error *err)
{
    static const rf_column_ops ops = {.locate = locate, .describe = describe, .destroy = destroy};
    times_column *times = rf_malloc(sizeof *times);
    if (!times)
        return rf_no_memory(err);
    rf_column_init(*out = &times->column, &ops, RF_FLOAT64, &rows, 1);
    times->column.delivers_inline = true;
    times->file = *file;
    rf_source_retain(file->source);
    return RF_OK;
}
