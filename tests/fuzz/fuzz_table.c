/* An episode table's text, as CSV and as JSON Lines, and a video's record in the index folder. */
#include <stdlib.h>

#include "column/json_values.h"
#include "config/table.h"
#include "format/video/video.h"
#include "fuzz.h"

/* Episodes rely on all columns being equally long. */
static void make_columns(json_t *table)
{
    uint64_t rows = json_array_size(json_object_iter_value(json_object_iter(table)));
    for (void *at = json_object_iter(table); at; at = json_object_iter_next(table, at)) {
        rf_column *column = NULL;
        if (rf_json_values_column_create(json_object_iter_value(at), &column, NULL) == RF_OK &&
            column->rows != rows)
            abort();
        rf_column_release(column);
    }
    json_decref(table);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    rf_cursor bytes = rf_cursor_over(data, size);
    json_t *table;
    rf_error err;
    if (rf_csv_parse(bytes, &table, &err) == RF_OK)
        make_columns(table);
    if (rf_json_lines_parse(bytes, &table, &err) == RF_OK)
        make_columns(table);
    rf_video_info info;
    if (rf_video_info_take(&bytes, &info) && !info.params.width)
        abort();
    return 0;
}
