#include "dataset/contents.h"
#include "clips/clips.h"

#define LEAST_SAMPLED_EPISODES 4

static rf_status add_source(rf_contents *contents, const rf_clips *source, uint64_t episodes,
                            rf_error *err)
{
    size_t most = 0, count = 0;
    for (size_t w = 0; w < source->window_count; w++)
        most += source->windows[w].input_count;
    const rf_named_column **columns = rf_calloc(most, sizeof(rf_named_column *));
    if (!columns)
        return rf_no_memory(err);
    for (const rf_window *w = source->windows; w < source->windows + source->window_count; w++) {
        for (const rf_window_input *input = w->inputs; input < w->inputs + w->input_count;
             input++) {
            size_t earlier = 0;
            while (earlier < count && columns[earlier] != input->stored)
                earlier++;
            if (earlier == count && !input->is_of_episodes)
                columns[count++] = input->stored;
        }
    }
    rf_status status = rf_contents_add(contents, source->dataset, columns, count, episodes, err);
    rf_free(columns);
    return status;
}

rf_status rf_clips_contents(const rf_clips *clips, const json_t **out, rf_error *err)
{
    rf_clips *owner = (rf_clips *)rf_clips_output_owner(clips);
    if ((*out = owner->contents))
        return RF_OK;
    size_t sources = rf_clips_source_count(owner);
    uint64_t episodes = rf_max(RF_MOST_SAMPLED_EPISODES / sources, LEAST_SAMPLED_EPISODES);
    rf_contents contents = {0};
    rf_status status = RF_OK;
    for (size_t i = 0; status == RF_OK && i < sources; i++)
        status = add_source(&contents, rf_clips_source(owner, i), episodes, err);
    json_t *found;
    RF_TRY(rf_contents_end(&contents, status, &found, err));
    /* Storage that has failed gets another try, and another thread may have been quicker. */
    if ((status != RF_OK && !rf_is_lasting_fault(status)) ||
        !atomic_compare_exchange_strong(&owner->contents, &(json_t *){NULL}, found))
        json_decref(found);
    *out = owner->contents;
    return RF_OK;
}
