/* From a column of the data to what its feature declares. */
#include <strings.h>

#include "column/files.h"
#include "layout/lerobot/lerobot.h"

const json_t *rf_lerobot_media_info(const json_t *feature)
{
    return json_object_get(feature, json_object_get(feature, "info") ? "info" : "video_info");
}

bool rf_lerobot_is_depth(const json_t *feature)
{
    const json_t *info = rf_lerobot_media_info(feature);
    return json_is_true(json_object_get(info, "is_depth_map")) ||
           json_is_true(json_object_get(info, "video.is_depth_map"));
}

static rf_dtype number_type_named(const char *name)
{
    for (rf_dtype dtype = RF_BOOL; dtype <= RF_FLOAT64; dtype++)
        if (strcasecmp(name, rf_dtype_name(dtype)) == 0)
            return dtype;
    return 0;
}

/* Depth whose unit is not recorded stays in whichever it has. */
static rf_image_reading reading_of(const rf_opener *o, const json_t *feature)
{
    const char *unit = rf_json_text(rf_lerobot_media_info(feature), "depth_unit");
    bool wants_metres = o->described->depth_unit == RF_METRES;
    if (!rf_lerobot_is_depth(feature) || o->described->depth_unit == RF_AS_STORED)
        return (rf_image_reading){0};
    return (rf_image_reading){.factor = strcmp(unit, "m") == 0 && !wants_metres ? 1000 : 1,
                              .divisor = strcmp(unit, "mm") == 0 && wants_metres ? 1000 : 1};
}

/* Where the sample row has no bytes, the images are files. A path beside bytes is only their name.
 */
static rf_status find_paths(const rf_lerobot *l, const char *name, const rf_column *bytes,
                            rf_column **out)
{
    const rf_opener *o = &l->o;
    const rf_array *sample;
    if (bytes && o->sample_row < bytes->rows) {
        rf_status status =
            rf_dataset_read_rows(o->dataset, name, bytes, o->sample_row, 1, &sample, o->err);
        if (status != RF_OK)
            return rf_is_lasting_fault(status) ? RF_OK : status;
        bool has_bytes = sample->bytes;
        rf_array_release(sample);
        if (has_bytes)
            return RF_OK;
    }
    rf_status status =
        rf_lerobot_data_column(l, rf_path_of("%s/path", name).chars, RF_PARQUET_ARRAYS, 0, out);
    return status == RF_ERR_KEY || status == RF_ERR_UNSUPPORTED ? RF_OK : status;
}

/* Takes over the column: the images' bytes, or their paths. */
static rf_status add_images(const rf_lerobot *l, const char *name, const json_t *feature,
                            rf_column *column)
{
    const rf_opener *o = &l->o;
    rf_column *bytes = column->dtype == RF_BYTES ? column : NULL,
              *paths = bytes ? NULL : rf_column_retain(column), *files = NULL;
    rf_status status = bytes ? find_paths(l, name, bytes, &paths) : RF_OK;
    if (status == RF_OK && paths && paths->dtype == RF_STRING && !paths->ndim)
        status = rf_listed_files_column_create(o->dataset->source, paths, bytes, &files, o->err);
    else if (status == RF_OK)
        files = rf_column_retain(column);
    rf_column_release(paths);
    rf_column_release(column);
    RF_TRY(status);
    RF_TRY(rf_opener_add_bytes(o, name, files, reading_of(o, feature)));
    const rf_column *added = rf_dataset_column_named(o->dataset, name, false);
    if (added && added->dtype == RF_FLOAT32 && rf_lerobot_is_depth(feature)) {
        rf_named_columns_find(&o->dataset->columns, name)->range = RF_RANGE_NONE;
        if (o->described->depth_unit != RF_AS_STORED)
            rf_dataset_note_former(o->dataset, false, "\"depth_unit\": \"stored\"");
    }
    return RF_OK;
}

rf_status rf_lerobot_add_feature(rf_lerobot *l, const char *name, const json_t *feature)
{
    const rf_opener *o = &l->o;
    const char *declared = rf_json_text(feature, "dtype");
    bool is_image = strcasecmp(declared, "image") == 0, is_raw = rf_opener_is_raw(o, name);
    rf_parquet_form form = is_raw ? RF_PARQUET_RAGGED : RF_PARQUET_ARRAYS;
    rf_column *column;
    if (strcasecmp(declared, "video") == 0)
        return RF_OK;
    rf_status status = rf_lerobot_data_column(
        l, name, strcasecmp(declared, "language") == 0 ? RF_PARQUET_JSON : form,
        number_type_named(declared), &column);
    if (status != RF_OK)
        return rf_opener_skip_unsupported(o, name, status);
    if (is_image && rf_dtype_is_text(column->dtype) && !column->ndim &&
        !(is_raw && column->dtype == RF_STRING))
        return add_images(l, name, feature, column);
    if (column->dtype == RF_BYTES)
        return rf_opener_add_bytes(o, name, column, (rf_image_reading){0});
    if (*declared && !is_image && !column->is_variable &&
        strcasecmp(declared, rf_dtype_name(column->dtype)) != 0)
        rf_dataset_note(o->dataset, "'%s' is stored and read as %s, not %s", name,
                        rf_dtype_name(column->dtype), declared);
    if (rf_column_is_one_number(column) && strcmp(name, "timestamp") == 0)
        l->timestamps = column;
    RF_TRY(rf_opener_add(o, name, column));
    if (!*declared || column->is_variable || column->ndim < 2)
        return RF_OK;
    return rf_opener_declare_kind(o, rf_named_columns_find(&o->dataset->columns, name), is_image);
}
