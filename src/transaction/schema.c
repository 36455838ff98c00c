#include "transaction/schema.h"

#include "column/sizes.h"
#include "dataset/names.h"
#include "transaction/encoding.h"
#include "transaction/target.h"

static const rf_named_columns *columns_of(const rf_dataset *dataset, bool per_episode)
{
    return per_episode ? &dataset->episode_columns : &dataset->columns;
}

static const rf_column *find(const rf_dataset *dataset, bool per_episode, const char *name)
{
    const rf_named_columns *columns = columns_of(dataset, per_episode);
    for (size_t i = 0; i < columns->count; i++)
        if (strcmp(columns->items[i].info.name, name) == 0)
            return columns->items[i].column;
    return NULL;
}

const rf_column *rf_field_column(const rf_field *field, const rf_dataset *source)
{
    return find(source, field->per_episode, field->given_name);
}

static const char *noun(bool per_episode)
{
    return per_episode ? "episode column" : "column";
}

static rf_text type_of(const rf_column *column)
{
    rf_text text = {0};
    rf_text_add(&text, "%s ", rf_dtype_name(column->dtype));
    if (column->is_variable && !rf_dtype_is_text(column->dtype))
        rf_text_add(&text, "lists");
    else
        rf_text_add_shape(&text, column->shape, column->ndim);
    return text;
}

static rf_status check_storable(const char *name, const rf_column *column, rf_error *err)
{
    if (column && column->dtype == RF_BFLOAT16)
        return rf_fail(err, RF_ERR_UNSUPPORTED, "'%s' is bfloat16, which cannot be written", name);
    if (!column || rf_column_check_one_size(column, err) == RF_OK)
        return RF_OK;
    rf_error_prefix(err, "'%s'", name);
    return RF_ERR_ARGUMENT;
}

/* Parts that differ in theirs have none, and so stay numbers. */
static rf_status find_range(const rf_dataset *source, const rf_named_column *named,
                            rf_pixel_range *out, rf_error *err)
{
    rf_status status =
        rf_column_is_plain_image(named->column) ? rf_dataset_range(source, named, out, err) : RF_OK;
    *out = status == RF_OK ? *out : RF_RANGE_NONE;
    return status == RF_ERR_ARGUMENT ? RF_OK : status;
}

static rf_status add_field(rf_fields *fields, const rf_dataset *source,
                           const rf_named_column *named, bool per_episode, rf_error *err)
{
    const rf_column *column = named->column;
    RF_TRY(check_storable(named->info.name, column, err));
    rf_field *field = RF_VEC_PUSH(*fields);
    if (!field)
        return rf_no_memory(err);
    *field = (rf_field){.given_name = rf_strdup(named->info.name),
                        .name = rf_strdup(named->info.name),
                        .per_episode = per_episode,
                        .is_attribute = named->is_attribute,
                        .has_image_files = column->is_frames && !column->decoder_bytes &&
                                           strcmp(source->info.format, "lerobot") == 0};
    rf_column_init_like(&field->given, NULL, column);
    if (!field->given_name || !field->name)
        return rf_no_memory(err);
    return per_episode ? RF_OK : find_range(source, named, &field->range, err);
}

rf_status rf_fields_add_made(rf_fields *fields, const char *name, rf_dtype dtype, bool per_episode,
                             rf_error *err)
{
    rf_field *field = NULL;
    for (rf_field *f = fields->items; f < fields->items + fields->count; f++)
        field = f->per_episode == per_episode && strcmp(f->name, name) == 0 ? f : field;
    if (field) {
        rf_free(field->given_name);
        rf_free(field->name);
    } else if (!(field = RF_VEC_PUSH(*fields))) {
        return rf_no_memory(err);
    }
    *field = (rf_field){.given_name = rf_strdup(name),
                        .name = rf_strdup(name),
                        .per_episode = per_episode,
                        .treatment = RF_MADE};
    rf_column_init(&field->given, NULL, dtype, &(uint64_t){0}, 1);
    return field->given_name && field->name ? RF_OK : rf_no_memory(err);
}

rf_status rf_fields_from(const rf_dataset *source, const char *const *names, rf_fields *out,
                         rf_error *err)
{
    const rf_named_column *named;
    for (size_t i = 0; names && names[i]; i++) {
        RF_TRY(rf_dataset_find(source, names[i], &named, err));
        if (!rf_has_name(names, i, names[i]))
            RF_TRY(add_field(out, source, named, false, err));
    }
    for (size_t i = 0; !names && i < source->info.columns; i++)
        RF_TRY(add_field(out, source, &source->columns.items[i], false, err));
    for (size_t i = 0; i < source->episode_columns.count; i++)
        RF_TRY(add_field(out, source, &source->episode_columns.items[i], true, err));
    return RF_OK;
}

void rf_fields_free(rf_fields *fields)
{
    for (size_t i = 0; i < fields->count; i++) {
        rf_free(fields->items[i].given_name);
        rf_free(fields->items[i].name);
    }
    rf_free(fields->items);
    *fields = (rf_fields){0};
}

/* The first of the dataset's columns that no field has, by the name that a target stores it
 * under, or without one by its given name. */
static const char *find_extra(const rf_fields *fields, const rf_dataset *dataset, bool per_episode,
                              const rf_target_ops *stored_by)
{
    const rf_named_columns *columns = columns_of(dataset, per_episode);
    for (size_t i = 0; i < columns->count; i++) {
        const char *name = columns->items[i].info.name;
        bool is_known = columns->items[i].is_alias;
        for (size_t k = 0; k < fields->count; k++) {
            const rf_field *f = &fields->items[k];
            is_known |= f->per_episode == per_episode && !(stored_by && f->treatment == RF_DROP) &&
                        strcmp(stored_by ? f->name : f->given_name, name) == 0;
        }
        if (stored_by && stored_by->is_bystander && !per_episode)
            is_known |= stored_by->is_bystander(dataset, name);
        if (!is_known)
            return name;
    }
    return NULL;
}

rf_status rf_fields_check(const rf_fields *fields, const rf_dataset *source, bool may_have_more,
                          rf_error *err)
{
    for (size_t k = 0; k < fields->count; k++) {
        const rf_field *f = &fields->items[k];
        if (f->treatment == RF_MADE)
            continue;
        const rf_column *column = rf_field_column(f, source);
        RF_TRY(check_storable(f->given_name, column, err));
        if (!column)
            return rf_fail(err, RF_ERR_ARGUMENT,
                           "the %s '%s' is missing, which the first episode has",
                           noun(f->per_episode), f->given_name);
        if (!rf_column_same_rows(column, &f->given))
            return rf_fail(err, RF_ERR_ARGUMENT, "the %s '%s' is %s, but in the first episode %s",
                           noun(f->per_episode), f->given_name, type_of(column).chars,
                           type_of(&f->given).chars);
    }
    for (int per_episode = may_have_more; per_episode < 2; per_episode++) {
        const char *extra = find_extra(fields, source, per_episode, NULL);
        if (extra)
            return rf_fail(err, RF_ERR_ARGUMENT, "the %s '%s' is not in the first episode",
                           noun(per_episode), extra);
    }
    return RF_OK;
}

static void choose_name(rf_field *f, const rf_target_ops *ops, const rf_dataset *existing)
{
    memcpy(f->name, f->given_name, strlen(f->given_name));
    if (ops->rename && !(existing && find(existing, f->per_episode, f->name)))
        ops->rename(f);
}

void rf_field_store_as(rf_field *f, rf_dtype dtype, const uint64_t *shape, uint32_t ndim)
{
    uint64_t whole[RF_MAX_RANK] = {0};
    memcpy(whole + 1, shape, ndim * sizeof *shape);
    rf_column_init(&f->stored, NULL, dtype, whole, ndim + 1);
}

static bool makes_videos(const rf_field *f, const rf_write_settings *s)
{
    if (!s->target->ops->holds_images)
        return s->target->frames == RF_FRAMES_AS_VIDEOS;
    if (f->existing)
        return f->existing->decoder_bytes;
    if (s->asked.codec)
        return !rf_is_image_codec(s->asked.codec);
    return !f->has_image_files || s->asked.quality || s->asked.gop;
}

static rf_treatment fit_frames(rf_field *f, const rf_write_settings *s)
{
    bool is_video = makes_videos(f, s);
    bool stays_grey = f->given.shape[2] == 1 && s->target->ops->flattens_grey && !is_video;
    rf_field_store_as(f, RF_UINT8, (uint64_t[]){f->given.shape[0], f->given.shape[1], 3},
                      stays_grey ? 2 : 3);
    f->stored.is_frames = true;
    return is_video ? RF_AS_VIDEO : RF_AS_IMAGES;
}

static bool can_be_encoded(const rf_field *f)
{
    const rf_column *given = &f->given;
    if (f->per_episode || !given->row_bytes)
        return false;
    if (given->dtype == RF_UINT8)
        return rf_column_is_plain_image(given) || given->is_frames;
    return f->range >= RF_RANGE_UNIT && !(f->existing && !f->existing->is_frames);
}

static rf_treatment fit(rf_field *f, const rf_write_settings *s)
{
    const rf_column *given = &f->given;
    rf_field_store_as(f, given->dtype, given->shape, given->ndim);
    if (f->treatment == RF_MADE)
        return RF_MADE;
    if (given->is_variable && !rf_dtype_is_text(given->dtype))
        rf_column_make_ragged(&f->stored);
    if (s->target->ops->is_reserved(f))
        return RF_DROP;
    if (s->target->frames != RF_FRAMES_AS_ARRAYS && can_be_encoded(f)) {
        f->given.shape[2] =
            given->ndim == 2 ? 1 : given->shape[2]; /* past ndim, for the encoders */
        return fit_frames(f, s);
    }
    return s->target->ops->fit(f);
}

json_t *rf_field_given_form(const rf_field *f)
{
    json_t *form = json_object(), *shape = json_array();
    bool is_reshaped = f->treatment == RF_AS_GIVEN && !f->stored.is_variable &&
                       !rf_column_same_rows(&f->given, &f->stored);
    bool ok = form && shape;
    for (uint32_t d = 0; ok && d < f->given.ndim; d++)
        ok = json_array_append_new(shape, json_integer((json_int_t)f->given.shape[d])) == 0;
    if (ok && strcmp(f->name, f->given_name) != 0)
        ok = json_object_set_new(form, "name", json_string(f->given_name)) == 0;
    ok = ok && (!is_reshaped || json_object_set(form, "shape", shape) == 0);
    json_decref(shape);
    if (ok)
        return form;
    json_decref(form);
    return NULL;
}

/* A dataset that is appended to keeps the forms that it has. */
static bool gets_its_form_back(const rf_field *f, const rf_target_ops *ops,
                               const rf_dataset *existing)
{
    if (!ops->has_own_names || !rf_is_utf8(rf_cursor_over(f->given_name, strlen(f->given_name))))
        return false;
    if (!existing)
        return true;
    json_t *own = rf_field_given_form(f);
    const json_t *forms = json_object_get(existing->stored, rf_forms_key(f->per_episode));
    bool is_same = json_equal(own, json_object_get(forms, f->name));
    json_decref(own);
    return is_same;
}

static rf_status check_existing(const rf_field *f, const rf_dataset *existing,
                                const rf_write_settings *s, rf_error *err)
{
    if (!f->existing)
        return rf_fail(err, RF_ERR_ARGUMENT, "the %s '%s' is not in the dataset",
                       noun(f->per_episode), f->name);
    if (!rf_column_same_rows(&f->stored, f->existing))
        return rf_fail(err, RF_ERR_ARGUMENT, "the %s '%s' would be %s, but in the dataset it is %s",
                       noun(f->per_episode), f->name, type_of(&f->stored).chars,
                       type_of(f->existing).chars);
    if (f->stored.is_frames != f->existing->is_frames ||
        (f->stored.is_frames && makes_videos(f, s) != !!f->existing->decoder_bytes))
        return rf_fail(
            err, RF_ERR_ARGUMENT,
            "the column '%s' of this %s dataset is not stored as the format %s stores it", f->name,
            existing->info.format, s->opts.format);
    return RF_OK;
}

rf_status rf_fields_fit(rf_fields *fields, const rf_write_settings *settings,
                        const rf_dataset *existing, rf_error *err)
{
    size_t stored = 0;
    for (size_t k = 0; k < fields->count; k++) {
        rf_field *f = &fields->items[k];
        choose_name(f, settings->target->ops, existing);
        f->existing = existing ? find(existing, f->per_episode, f->name) : NULL;
        f->treatment = fit(f, settings);
        bool is_optional = f->is_attribute || f->is_kept_otherwise ||
                           (settings->target->ops->may_lack_texts && !f->existing &&
                            f->given.dtype == RF_STRING && !f->per_episode);
        if (existing && is_optional &&
            !(f->existing && rf_column_same_rows(&f->stored, f->existing)))
            f->treatment = RF_DROP;
        if (f->treatment == RF_DROP)
            continue;
        f->gets_its_form_back = gets_its_form_back(f, settings->target->ops, existing);
        stored += !f->per_episode && f->treatment != RF_MADE;
        for (const rf_field *other = fields->items; other < f; other++)
            if (other->per_episode == f->per_episode && strcmp(other->name, f->name) == 0)
                return rf_fail(err, RF_ERR_ARGUMENT, "'%s' and '%s' would both be named '%s'",
                               other->given_name, f->given_name, f->name);
        if (existing)
            RF_TRY(check_existing(f, existing, settings, err));
    }
    for (int per_episode = 0; existing && per_episode < 2; per_episode++) {
        const char *missing = find_extra(fields, existing, per_episode, settings->target->ops);
        if (missing)
            return rf_fail(err, RF_ERR_ARGUMENT, "the %s '%s' is missing, which the dataset has",
                           noun(per_episode), missing);
    }
    return stored ? RF_OK
                  : rf_fail(err, RF_ERR_ARGUMENT, "the format %s can hold none of the columns",
                            settings->opts.format);
}

static rf_status announce(const rf_field *f, const rf_write_settings *s, bool is_copied,
                          rf_error *err)
{
    const char *name = f->given_name, *format = s->opts.format;
    if (f->treatment == RF_MADE || (f->treatment == RF_DROP && f->is_kept_otherwise))
        return RF_OK;
    if (f->treatment == RF_DROP && s->target->ops->is_reserved(f))
        return rf_announce(s, err, "'%s' is left out: %s uses that name itself", name, format);
    if (f->treatment == RF_DROP && f->is_attribute)
        return rf_announce(s, err,
                           "the attribute '%s' is left out: the dataset has no place for it", name);
    if (f->treatment == RF_DROP)
        return rf_announce(s, err, "'%s' is left out: %s has no %s of %s", name, format,
                           noun(f->per_episode), type_of(&f->given).chars);
    if (strcmp(name, f->name) != 0 && !f->gets_its_form_back)
        RF_TRY(rf_announce(s, err, "'%s' is renamed to '%s'", name, f->name));
    if (f->stored.is_frames && !is_copied && strcmp(f->encoding.codec, "png") != 0)
        RF_TRY(rf_announce(s, err, "'%s' is encoded as %s at quality %u, which loses detail", name,
                           f->encoding.codec, f->encoding.quality));
    bool stays_a_list = f->per_episode && f->given.ndim == 1 && f->given.dtype == f->stored.dtype;
    bool gets_its_shape_back =
        f->gets_its_form_back && f->treatment == RF_AS_GIVEN && !f->stored.is_variable;
    if (!rf_column_same_rows(&f->given, &f->stored) && !stays_a_list && !gets_its_shape_back)
        return rf_announce(s, err, "'%s' changes from %s to %s", name, type_of(&f->given).chars,
                           type_of(&f->stored).chars);
    return RF_OK;
}

rf_status rf_fields_announce(const rf_fields *fields, const rf_write_settings *settings,
                             rf_dataset *const *sources, size_t count, rf_error *err)
{
    for (size_t k = 0; k < fields->count; k++) {
        bool is_copied = true;
        for (size_t i = 0; i < count; i++)
            is_copied &= rf_field_is_copied(&fields->items[k], settings, sources[i]);
        RF_TRY(announce(&fields->items[k], settings, is_copied, err));
    }
    return RF_OK;
}
