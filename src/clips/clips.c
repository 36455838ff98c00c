/* What all kinds of clips share. */
#include "clips/clips.h"

#include "column/derived.h"

rf_clips *rf_clips_allocate(rf_clips_kind kind, size_t outputs, rf_clips *const *sources,
                            size_t count)
{
    rf_clips *clips = rf_malloc(sizeof *clips);
    if (!clips)
        return NULL;
    *clips = (rf_clips){.refs = 1, .kind = kind, .sources = rf_calloc(count, sizeof(rf_clips *))};
    clips->draws = rf_clips_take_turns(clips);
    for (; clips->sources && clips->source_count < count; clips->source_count++) {
        rf_clips *source = clips->sources[clips->source_count] =
            rf_clips_retain(sources[clips->source_count]);
        clips->draws |= source->draws;
        clips->is_remote |= source->is_remote;
        clips->has_more_dense |= source->has_more_dense;
        clips->numbers_digest = rf_hash_add(clips->numbers_digest, source->numbers_digest);
        clips->episodes += source->episodes;
        clips->lengths_digest =
            rf_hash_add(rf_hash_add(clips->lengths_digest, kind), source->lengths_digest);
        clips->keys_digest = rf_hash_add(clips->keys_digest, source->keys_digest);
    }
    clips->outputs = rf_calloc(outputs, sizeof *clips->outputs);
    clips->windows = rf_calloc(outputs, sizeof *clips->windows);
    clips->feeds = rf_calloc(rf_mul(outputs, rf_max(count, 1)), sizeof *clips->feeds);
    if (clips->sources && clips->outputs && clips->windows && clips->feeds)
        return clips;
    rf_clips_release(clips);
    return NULL;
}

rf_status rf_clips_end(rf_clips *clips, rf_status status, rf_clips **out)
{
    if (status == RF_OK)
        *out = clips;
    else
        rf_clips_release(clips);
    return status;
}

rf_clips *rf_clips_retain(rf_clips *clips)
{
    rf_ref(&clips->refs);
    return clips;
}

void rf_clips_release(rf_clips *clips)
{
    if (!clips || !rf_unref(&clips->refs))
        return;
    for (size_t i = 0; i < clips->window_count; i++) {
        rf_free(clips->windows[i].name);
        rf_free(clips->windows[i].inputs);
        rf_offsets_free(&clips->windows[i].offsets);
        rf_column_release(clips->windows[i].column);
    }
    for (size_t k = 0; k < clips->output_count; k++)
        rf_free(clips->outputs[k].name);
    for (size_t i = 0; i < clips->source_count; i++)
        rf_clips_release(clips->sources[i]);
    const void *owned[] = {clips->windows,       clips->outputs,    clips->feeds,
                           clips->ends,          clips->row_starts, clips->sources,
                           clips->ids,           clips->blend.ends, clips->run_ends.items,
                           clips->run_rows.items};
    for (size_t i = 0; i < RF_COUNT_OF(owned); i++)
        rf_free(owned[i]);
    json_decref(clips->contents);
    rf_dataset_release(clips->dataset);
    rf_free(clips);
}

uint64_t rf_clips_count(const rf_clips *clips)
{
    return clips->count;
}

bool rf_clips_draw(const rf_clips *clips)
{
    return clips->draws;
}

uint64_t rf_clips_total(const rf_clips *clips)
{
    return rf_clips_take_turns(clips) ? clips->total : clips->count;
}

const rf_clips *rf_clips_output_owner(const rf_clips *clips)
{
    while (clips->kind == RF_CLIPS_LISTED || clips->kind == RF_CLIPS_WEIGHTED)
        clips = clips->sources[0];
    return clips;
}

size_t rf_clips_find_output(const rf_clips *clips, const char *name)
{
    size_t k = 0;
    while (k < clips->output_count && strcmp(clips->outputs[k].name, name) != 0)
        k++;
    return k;
}

rf_output rf_output_for(const rf_window *window, rf_role role)
{
    if (role == RF_ROLE_SOURCE)
        return (rf_output){.dtype = RF_INT64};
    const rf_column *column = window->column;
    if (role == RF_ROLE_HAS) {
        bool is_vector = column->ndim && !column->is_variable && !rf_column_has_frames(column);
        return (rf_output){.dtype = RF_BOOL,
                           .ndim = is_vector,
                           .shape = {is_vector ? rf_column_width(column) : 1}};
    }
    if (role != RF_ROLE_ROWS)
        return (rf_output){.dtype = RF_BOOL, .ndim = 1, .shape = {window->offsets.count}};
    rf_output output =
        rf_output_of(NULL, column, window->offsets.count, window->axis != RF_AXIS_NONE, true);
    if (window->axis == RF_AXIS_STEPS) {
        output.has_steps = true;
        output.ndim = 2;
        output.shape[0] = window->steps;
        output.shape[1] =
            window->offsets.count / window->steps * rf_product(column->shape, column->ndim);
    }
    return output;
}

const char *rf_role_suffix(rf_role role)
{
    return (const char *[]){"", "_is_pad", "_is_real", "_mask", "source_id"}[role];
}

rf_status rf_clips_add_output(rf_clips *clips, const rf_window *window, rf_role role, rf_error *err)
{
    rf_output output = rf_output_for(window, role);
    if (!(output.name = rf_format("%s%s", window ? window->name : "", rf_role_suffix(role))))
        return rf_no_memory(err);
    bool is_taken = rf_clips_find_output(clips, output.name) < clips->output_count;
    clips->feeds[clips->output_count] = (rf_feed){.role = role, .window = window};
    clips->outputs[clips->output_count++] = output;
    return is_taken
               ? rf_fail(err, RF_ERR_ARGUMENT, "the key '%s' would be given twice", output.name)
               : RF_OK;
}
