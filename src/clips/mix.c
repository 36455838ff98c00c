/* A mix has, for each key, one column: its sources' end to end, each widened to the widest. So the
 * engine plans a batch as it would of one dataset, however many sources there are. */
#include "base/number.h"
#include "clips/clips.h"
#include "column/concat.h"
#include "column/derived.h"
#include "column/sizes.h"

/* NULL if the source does not have the key. */
static const rf_window *window_in(const rf_clips *source, const char *key)
{
    const rf_clips *owner = rf_clips_output_owner(source);
    size_t k = rf_clips_find_output(owner, key);
    return k < owner->output_count && owner->feeds[k].role == RF_ROLE_ROWS ? owner->feeds[k].window
                                                                           : NULL;
}

static bool can_differ(const rf_column *column)
{
    return !rf_column_has_frames(column);
}

/* The form that holds every source's. */
typedef struct form {
    rf_dtype dtype;
    uint64_t width; /* 0 for single numbers, and for what is never widened */
} form;

static rf_status find_form(const rf_clips *mix, const rf_window *first, rf_window *own, form *out,
                           rf_error *err)
{
    *out = (form){.dtype = first->column->dtype};
    for (size_t i = 0; i < mix->source_count; i++) {
        const rf_window *w = window_in(mix->sources[i], own->name);
        if (!w)
            continue;
        const rf_column *a = first->column, *b = w->column;
        bool can_widen = can_differ(a) && can_differ(b) && rf_columns_align(a, b);
        /* Such images need a loader's transforms in any case. */
        bool has_sizes = (a->size_count || b->size_count) && rf_columns_differ_only_in_size(a, b);
        if ((!can_widen && !has_sizes && !rf_column_same_rows(a, b)) ||
            a->is_channels_last != b->is_channels_last || a->is_image != b->is_image ||
            w->axis != first->axis ||
            (w->axis == RF_AXIS_STEPS &&
             (w->offsets.count != first->offsets.count || w->steps != first->steps)))
            return rf_fail(
                err, RF_ERR_ARGUMENT,
                "'%s' of source %zu cannot share an array with the earlier sources': only "
                "the type and the last axis of numbers that are no images, and the length of "
                "a window, may differ",
                own->name, i);
        own->offsets.count = rf_max(own->offsets.count, w->offsets.count);
        out->dtype = rf_dtype_for_both(out->dtype, b->dtype);
        out->width = rf_max(out->width, can_widen && b->ndim ? rf_column_width(b) : 0);
    }
    return RF_OK;
}

static rf_status make_column(const rf_clips *mix, form f, rf_window *own, rf_column **parts,
                             rf_error *err)
{
    size_t count = 0;
    for (size_t i = 0; i < mix->source_count; i++) {
        const rf_window *w = window_in(mix->sources[i], own->name);
        if (!w)
            continue;
        rf_strip all = {w->column, 0, rf_column_width(w->column)};
        if (w->column->dtype == f.dtype && (!f.width || (w->column->ndim && all.width == f.width)))
            parts[count++] = rf_column_retain(w->column);
        else
            RF_TRY(rf_strips_column_create(&all, 1, f.dtype, f.width, &parts[count++], err));
    }
    return rf_concat_column_create(parts, count, &own->column, err);
}

static bool has_role(const rf_clips *source, const rf_window *window, rf_role role)
{
    const rf_clips *owner = rf_clips_output_owner(source);
    for (size_t k = 0; k < owner->output_count; k++)
        if (owner->feeds[k].window == window && owner->feeds[k].role == role)
            return true;
    return false;
}

/* It has a mask that any source has, and those that are needed to tell what was filled in. */
static rf_status add_outputs(rf_clips *mix, const rf_window *own, rf_error *err)
{
    bool wanted[RF_ROLE_SOURCE] = {[RF_ROLE_ROWS] = true};
    for (size_t i = 0; i < mix->source_count; i++) {
        const rf_window *w = window_in(mix->sources[i], own->name);
        wanted[RF_ROLE_HAS] |=
            !w || w->dropout > 0 || rf_window_width(w) < rf_column_width(own->column);
        wanted[RF_ROLE_IS_PAD] |= w && (w->offsets.count < own->offsets.count ||
                                        has_role(mix->sources[i], w, RF_ROLE_IS_PAD));
        wanted[RF_ROLE_IS_REAL] |= w && has_role(mix->sources[i], w, RF_ROLE_IS_REAL);
    }
    for (rf_role role = 0; role < RF_ROLE_SOURCE; role++) {
        if (wanted[role])
            RF_TRY(rf_clips_add_output(mix, own, role, err));
    }
    return RF_OK;
}

static rf_status add_key(rf_clips *mix, const rf_window *first, rf_error *err)
{
    rf_window *own = &mix->windows[mix->window_count++];
    *own = (rf_window){.name = rf_strdup(first->name), .steps = first->steps, .axis = first->axis};
    rf_column **parts = rf_calloc(mix->source_count, sizeof(rf_column *));
    form f;
    rf_status status = own->name && parts ? find_form(mix, first, own, &f, err) : rf_no_memory(err);
    if (status == RF_OK)
        status = make_column(mix, f, own, parts, err);
    for (size_t i = 0; parts && i < mix->source_count; i++)
        rf_column_release(parts[i]);
    rf_free(parts);
    return status == RF_OK ? add_outputs(mix, own, err) : status;
}

/* So far the first source's feeds have the mix's own windows. */
static void set_feeds(rf_clips *mix)
{
    for (size_t k = 0; k < mix->output_count; k++) {
        rf_feed own = mix->feeds[k];
        for (uint64_t i = 0, base = 0; i < mix->source_count; i++) {
            const rf_window *w = own.window ? window_in(mix->sources[i], own.window->name) : NULL;
            mix->feeds[i * mix->output_count + k] = (rf_feed){own.role, w, base};
            base += w ? w->column->rows : 0;
        }
    }
}

static rf_status build(rf_clips *mix, const double *weights, uint64_t epoch_length, uint64_t *sizes,
                       rf_error *err)
{
    if (!(mix->ends = rf_calloc(mix->source_count, sizeof *mix->ends)))
        return rf_no_memory(err);
    for (size_t i = 0; i < mix->source_count; i++) {
        const rf_clips *owner = rf_clips_output_owner(mix->sources[i]);
        if (owner->kind == RF_CLIPS_MIXED)
            return rf_fail(err, RF_ERR_ARGUMENT,
                           "a mix cannot be mixed again: list all sources in one");
        mix->count = rf_add(mix->count, sizes[i] = mix->sources[i]->count);
        mix->ends[i] = mix->total = rf_add(mix->total, rf_clips_total(mix->sources[i]));
        for (const rf_window *w = owner->windows; w < owner->windows + owner->window_count; w++) {
            size_t k = rf_clips_find_output(mix, w->name);
            if (k == mix->output_count || mix->feeds[k].role != RF_ROLE_ROWS)
                RF_TRY(add_key(mix, w, err));
        }
    }
    RF_TRY(rf_clips_add_output(mix, NULL, RF_ROLE_SOURCE, err));
    set_feeds(mix);
    mix->count = epoch_length ? epoch_length : mix->count;
    return rf_clips_set_blend(mix, weights, weights ? NULL : sizes, mix->source_count, err);
}

static size_t count_keys(rf_clips *const *sources, size_t count)
{
    size_t keys = 0;
    for (size_t i = 0; i < count; i++) {
        const rf_clips *owner = rf_clips_output_owner(sources[i]);
        for (const rf_window *w = owner->windows; w < owner->windows + owner->window_count; w++) {
            size_t earlier = 0;
            while (earlier < i && !window_in(sources[earlier], w->name))
                earlier++;
            keys += earlier == i;
        }
    }
    return keys;
}

rf_status rf_clips_mix(rf_clips *const *sources, const double *weights, size_t count,
                       uint64_t epoch_length, rf_clips **out, rf_error *err)
{
    if (!count)
        return rf_fail(err, RF_ERR_ARGUMENT, "a mix needs a source");
    rf_clips *mix = rf_clips_allocate(
        RF_CLIPS_MIXED, count_keys(sources, count) * RF_ROLE_SOURCE + 1, sources, count);
    uint64_t *sizes = rf_calloc(count, sizeof *sizes);
    rf_status status =
        mix && sizes ? build(mix, weights, epoch_length, sizes, err) : rf_no_memory(err);
    rf_free(sizes);
    return rf_clips_end(mix, status, out);
}
