/* Which columns hold images' files. */
#include "layout/opener.h"

/* From the first on, past those that are null, empty or damaged. */
#define MOST_BLANK_ROWS 16

typedef enum finding {
    BLANK,
    OTHER, /* it has bytes, but no image */
    TEXT,
    IMAGE,
} finding;

typedef struct sniffer {
    const rf_opener *o;
    const char *name;
    const rf_column *bytes;
    uint64_t row;
    finding found;
    rf_image_info info;
    rf_error damage; /* of a row that begins as an image does */
} sniffer;

/* A blob may be a whole video, which its first bytes are enough to rule out. */
static rf_status peek(void *user, size_t step, rf_error *err)
{
    sniffer *s = user;
    rf_range range;
    rf_cursor head;
    rf_status status = s->bytes->ops->place(s->bytes, s->row, s->o->plan, &range, err);
    if (status != RF_OK)
        return status == RF_ERR_UNSUPPORTED ? RF_OK : status;
    RF_TRY(rf_index_get(s->o->plan->index, range.source, range.offset,
                        rf_min(range.size, RF_IMAGE_SIGNATURE_BYTES), &head, err));
    if (head.left && rf_image_format_of((rf_bytes){head.at, head.left}) == RF_IMAGE_NONE)
        s->found = OTHER;
    return RF_OK;
}

static rf_status look_at(sniffer *s, uint64_t row)
{
    const rf_opener *o = s->o;
    const rf_array *value;
    s->row = row;
    s->found = BLANK;
    if (s->bytes->ops->place)
        RF_TRY(rf_index_run(o->plan->index, peek, s, 1, o->err));
    if (s->found != BLANK)
        return RF_OK;
    RF_TRY(rf_dataset_read_rows(o->dataset, s->name, s->bytes, row, 1, &value, o->err));
    rf_bytes file = {value->data, value->bytes};
    rf_status status = RF_OK;
    if (rf_image_format_of(file) != RF_IMAGE_NONE) {
        status = rf_image_describe(o->plan->codecs, file, &s->info, &s->damage);
        s->found = status == RF_OK ? IMAGE : BLANK;
    } else if (file.size) {
        s->found = s->bytes->dtype == RF_STRING && rf_is_utf8(rf_cursor_over(file.data, file.size))
                       ? TEXT
                       : OTHER;
    }
    rf_array_release(value);
    return status == RF_ERR_NOMEM ? rf_no_memory(o->err) : RF_OK;
}

/* Leaves the format RF_IMAGE_NONE if the column holds no images. A camera's first frames are the
 * likeliest to be odd, so they do not decide alone. */
static rf_status sniff(const rf_opener *o, const char *name, const rf_column *bytes,
                       rf_image_info *info)
{
    sniffer s = {.o = o, .name = name, .bytes = bytes};
    uint64_t row = o->sample_row, end = rf_min(bytes->rows, row + MOST_BLANK_ROWS);
    if (!rf_column_may_hold_images(bytes) || rf_opener_is_raw(o, name))
        return RF_OK;
    while (s.found == BLANK && row < end)
        RF_TRY(look_at(&s, row++));
    const uint64_t others[] = {row, bytes->rows - 1};
    for (size_t i = 0; s.found < TEXT && i < RF_COUNT_OF(others) && row + i < bytes->rows; i++) {
        rf_status status = look_at(&s, others[i]);
        if (!rf_is_lasting_fault(status)) /* its file may not have been downloaded */
            RF_TRY(status);
    }
    if (s.found == IMAGE)
        *info = s.info;
    if (s.found == IMAGE || !*s.damage.message)
        return RF_OK;
    return rf_fail(o->err, RF_ERR_UNSUPPORTED, "%s; name it in raw_columns to get its bytes",
                   s.damage.message);
}

rf_status rf_opener_add_bytes(const rf_opener *o, const char *name, rf_column *bytes,
                              rf_image_reading how)
{
    rf_image_info *info = &how.info;
    rf_status status = sniff(o, name, bytes, info);
    if (status == RF_OK && info->format == RF_IMAGE_NONE)
        return rf_opener_add(o, name, bytes);
    if (info->dtype == RF_UINT8 || rf_dtype_size(info->dtype) > sizeof(float))
        how.factor = how.divisor = 0; /* 8 bits are only a picture of depth */
    if (info->dtype == RF_UINT8 && !how.is_flat)
        info->channels = 3;
    info->is_bgr = rf_description_is_bgr(o->described, name, false);
    rf_column *images = NULL;
    if (status == RF_OK)
        status = rf_image_column_create(bytes, how, &images, o->err);
    rf_column_release(bytes);
    return status == RF_OK ? rf_opener_add(o, name, images)
                           : rf_opener_skip_unsupported(o, name, status);
}

rf_status rf_opener_find_images(const rf_opener *o, const char *name, const rf_column *column,
                                bool is_bgr, rf_image_info *info)
{
    rf_status status = sniff(o, name, column, info);
    info->is_bgr = rf_description_is_bgr(o->described, name, is_bgr);
    /* What is wrong with a row is for whoever reads it to hear. */
    return rf_is_lasting_fault(status) ? RF_OK : status;
}

rf_status rf_opener_decode(rf_column *column, rf_image_info info, rf_column **out, rf_error *err)
{
    if (info.format != RF_IMAGE_NONE)
        return rf_image_column_create(column, (rf_image_reading){.info = info}, out, err);
    *out = rf_column_retain(column);
    return RF_OK;
}
