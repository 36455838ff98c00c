#include "transaction/schema.h"

#include "column/sizes.h"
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

static rf_status add_field(rf_fields *fields, const rf_named_column *named, bool per_episode,
                           rf_error *err)
{
    RF_TRY(check_storable(named->info.name, named->column, err));
    rf_field *field = RF_VEC_PUSH(*fields);
    if (!field)
        return rf_no_memory(err);
    *field = (rf_field){.given_name = rf_strdup(named->info.name),
                        .name = rf_strdup(named->info.name),
                        .per_episode = per_episode,
                        .is_attribute = named->is_attribute};
    rf_column_init_like(&field->given, NULL, named->column);
    return field->given_name && field->name ? RF_OK : rf_no_memory(err);
}

rf_status rf_fields_from(const rf_dataset *source, const char *const *names, rf_fields *out,
                         rf_error *err)
{
    const rf_named_column *named;
    for (size_t i = 0; names && names[i]; i++) {
        RF_TRY(rf_dataset_find(source, names[i], &named, err));
        if (!rf_has_name(names, i, names[i]))
            RF_TRY(add_field(out, named, false, err));
    }
    for (size_t i = 0; !names && i < source->columns.count; i++)
        RF_TRY(add_field(out, &source->columns.items[i], false, err));
    for (size_t i = 0; i < source->episode_columns.count; i++)
        RF_TRY(add_field(out, &source->episode_columns.items[i], true, err));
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
        bool is_known = false;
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

static bool makes_videos(const rf_write_settings *s)
{
    return s->target->frames == RF_FRAMES_AS_VIDEOS;
}

static rf_treatment fit_frames(rf_field *f, const rf_write_settings *s)
{
    bool stays_grey = f->given.shape[2] == 1 && s->target->ops->flattens_grey && !makes_videos(s);
    rf_field_store_as(f, RF_UINT8, (uint64_t[]){f->given.shape[0], f->given.shape[1], 3},
                      stays_grey ? 2 : 3);
    f->stored.is_frames = true;
    return makes_videos(s) ? RF_AS_VIDEO : RF_AS_IMAGES;
}

static rf_treatment fit(rf_field *f, const rf_write_settings *s)
{
    const rf_column *given = &f->given;
    rf_field_store_as(f, given->dtype, given->shape, given->ndim);
    if (given->is_variable && !rf_dtype_is_text(given->dtype))
        rf_column_make_ragged(&f->stored);
    if (s->target->ops->is_reserved(f))
        return RF_DROP;
    if (s->target->frames != RF_FRAMES_AS_ARRAYS && !f->per_episode && given->dtype == RF_UINT8 &&
        given->row_bytes && (rf_column_is_plain_image(given) || given->is_frames)) {
        f->given.shape[2] =
            given->ndim == 2 ? 1 : given->shape[2]; /* past ndim, for the encoders */
        return fit_frames(f, s);
    }
    return s->target->ops->fit(f);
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
        (f->stored.is_frames && makes_videos(s) != !!f->existing->decoder_bytes))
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
        if (existing && f->is_attribute &&
            !(f->existing && rf_column_same_rows(&f->stored, f->existing)))
            f->treatment = RF_DROP;
        if (f->treatment == RF_DROP)
            continue;
        stored += !f->per_episode;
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
    if (f->treatment == RF_DROP && s->target->ops->is_reserved(f))
        return rf_announce(s, err, "'%s' is left out: %s uses that name to mark the episodes", name,
                           format);
    if (f->treatment == RF_DROP && f->is_attribute)
        return rf_announce(s, err,
                           "the attribute '%s' is left out: the dataset has no place for it", name);
    if (f->treatment == RF_DROP)
        return rf_announce(s, err, "'%s' is left out: %s has no %s of %s", name, format,
                           noun(f->per_episode), type_of(&f->given).chars);
    if (strcmp(name, f->name) != 0)
        RF_TRY(rf_announce(s, err, "'%s' is renamed to '%s'", name, f->name));
    if (f->stored.is_frames && !is_copied && strcmp(f->encoding.codec, "png") != 0)
        RF_TRY(rf_announce(s, err, "'%s' is encoded as %s at quality %u, which loses detail", name,
                           f->encoding.codec, f->encoding.quality));
    bool stays_a_list = f->per_episode && f->given.ndim == 1 && f->given.dtype == f->stored.dtype;
    if (!rf_column_same_rows(&f->given, &f->stored) && !stays_a_list)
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
