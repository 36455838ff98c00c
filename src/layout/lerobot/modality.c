/* GR00T's meta/modality.json names parts of the state and the action, cameras, and columns that
 * number texts. Each becomes an alias, under the name that GR00T's own loader gives it. */
#include "column/derived.h"
#include "column/texts.h"
#include "layout/lerobot/lerobot.h"

/* RF_DECLINED if the entry does not fit the stored column. */
typedef rf_status make_fn(const rf_opener *o, rf_column *stored, const json_t *entry,
                          rf_column **out);

static rf_status make_slice(const rf_opener *o, rf_column *stored, const json_t *entry,
                            rf_column **out)
{
    uint64_t start = rf_json_count(json_object_get(entry, "start")),
             end = rf_json_count(json_object_get(entry, "end"));
    if (stored->is_variable || stored->ndim > 1 || start >= end || end > rf_column_width(stored))
        return RF_DECLINED;
    return rf_strips_column_create(&(rf_strip){stored, start, end - start}, 1, stored->dtype,
                                   end - start, out, o->err);
}

static rf_status make_camera(const rf_opener *o, rf_column *stored, const json_t *entry,
                             rf_column **out)
{
    *out = rf_column_retain(stored);
    return RF_OK;
}

static rf_status make_texts(const rf_opener *o, rf_column *stored, const json_t *entry,
                            rf_column **out)
{
    json_t *tasks = json_object_get(o->dataset->metadata, "tasks");
    if (!tasks || !rf_column_is_one_number(stored))
        return RF_DECLINED;
    return rf_texts_column_create(tasks, stored, stored->rows, out, o->err);
}

typedef struct section {
    const char *name, *alias_prefix;
    const char *usual; /* the stored column's name, or if it ends with a dot its beginning */
    make_fn *make;
} section;

static const section sections[] = {
    {"state", "state.", "observation.state", make_slice},
    {"action", "action.", "action", make_slice},
    {"video", "video.", "observation.images.", make_camera},
    {"annotation", "language.annotation.", "annotation.", make_texts},
};

typedef struct alias {
    const section *section;
    const json_t *entry;
    rf_path name, stored;
} alias;

typedef rf_status alias_fn(void *user, const alias *a);

static rf_status visit_aliases(const rf_dataset *dataset, alias_fn *visit, void *user)
{
    const json_t *modality = json_object_get(dataset->metadata, RF_MODALITY_KEY);
    for (const section *s = sections; s < sections + RF_COUNT_OF(sections); s++) {
        json_t *entries = json_object_get(modality, s->name);
        for (void *at = json_object_iter(entries); at; at = json_object_iter_next(entries, at)) {
            const char *key = json_object_iter_key(at);
            alias a = {.section = s, .entry = json_object_iter_value(at)};
            const char *original = rf_json_text(a.entry, "original_key");
            a.name = rf_path_of("%s%s", s->alias_prefix, key);
            a.stored = *original ? rf_path_of("%s", original)
                                 : rf_path_of("%s%s", s->usual,
                                              rf_path_has_suffix(s->usual, ".") ? key : "");
            RF_TRY(visit(user, &a));
        }
    }
    return RF_OK;
}

rf_status rf_lerobot_read_modality(const rf_opener *o)
{
    json_t *modality;
    rf_status status = rf_opener_read_json(o, RF_LEROBOT_MODALITY, &modality);
    if (status == RF_OK)
        return rf_dataset_set_metadata(o->dataset, RF_MODALITY_KEY, modality, o->err);
    if (status == RF_ABSENT || status == RF_ERR_DENIED)
        return RF_OK;
    if (!rf_is_lasting_fault(status))
        return status;
    rf_dataset_note(o->dataset, "it has no aliases: %s", o->err->message);
    return RF_OK;
}

static rf_status add_alias(void *opener, const alias *a)
{
    const rf_opener *o = opener;
    rf_named_columns *columns = &o->dataset->columns;
    const rf_named_column *stored = rf_named_columns_find(columns, a->stored.chars);
    if (columns->count >= RF_MAX_COLUMNS || rf_named_columns_find(columns, a->name.chars))
        return RF_OK;
    rf_column *column;
    rf_status status =
        stored ? a->section->make(o, stored->column, a->entry, &column) : RF_DECLINED;
    if (status == RF_DECLINED) {
        rf_text reason = {0};
        rf_text_add(&reason, RF_LEROBOT_MODALITY " takes it from '%s', which %s", a->stored.chars,
                    stored ? "does not have that" : "is no column");
        return rf_dataset_skip(o->dataset, a->name.chars, RF_SKIP_INDEX, reason.chars, o->err);
    }
    RF_TRY(status);
    rf_named_column like = {.is_alias = true, .drops_lone_axis = stored->drops_lone_axis};
    status = rf_named_columns_add_like(columns, a->name.chars, column, &like, o->err);
    rf_column_release(column);
    return status;
}

rf_status rf_lerobot_add_aliases(const rf_opener *o)
{
    return visit_aliases(o->dataset, add_alias, (void *)o);
}

typedef struct slicing {
    const rf_dataset *dataset;
    json_t *stats;
    rf_error *err;
} slicing;

static rf_status add_stats(void *user, const alias *a)
{
    const slicing *s = user;
    const rf_named_column *named = rf_named_columns_find(&s->dataset->columns, a->name.chars);
    json_t *stored = json_object_get(s->stats, a->stored.chars);
    if (!named || !stored || json_object_get(s->stats, a->name.chars) ||
        a->section->make == make_texts)
        return RF_OK;
    uint64_t start = rf_json_count(json_object_get(a->entry, "start")),
             end = rf_json_count(json_object_get(a->entry, "end"));
    json_t *own = json_copy(stored);
    bool ok = json_object_set_new(s->stats, a->name.chars, own) == 0;
    for (void *at = json_object_iter(stored); ok && a->section->make == make_slice && at;
         at = json_object_iter_next(stored, at)) {
        const json_t *values = json_object_iter_value(at);
        if (strcmp(json_object_iter_key(at), "count") == 0 || !json_is_array(values))
            continue;
        json_t *part = json_array();
        ok = json_object_set_new(own, json_object_iter_key(at), part) == 0;
        for (uint64_t i = start; ok && i < rf_min(end, json_array_size(values)); i++)
            ok = json_array_append(part, json_array_get(values, i)) == 0;
    }
    return ok ? RF_OK : rf_no_memory(s->err);
}

rf_status rf_lerobot_add_alias_stats(const rf_dataset *dataset, json_t *stats, rf_error *err)
{
    return visit_aliases(dataset, add_stats, &(slicing){dataset, stats, err});
}
