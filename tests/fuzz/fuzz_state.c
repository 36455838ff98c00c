#include <stdlib.h>

#include "dataset/contents.h"
#include "fuzz.h"
#include "order/state.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const uint64_t clips = 50;
    rf_order order = {.partition = {.clips = clips, .rank = 1, .world_size = 2},
                      .grouping = {&clips, 1, 3, 4, 6},
                      .batch_size = 3,
                      .shuffle = RF_SHUFFLE_GROUPED,
                      .even = true};
    rf_state state = {.shares = (uint32_t[2]){0}, .next_shares = (uint32_t[2]){0}};
    char *json = rf_strndup((const char *)data, size);
    rf_error err;
    json_t *contents =
        json_pack("{ss s[f] sb}", "values", "0", "frame_means", 9.5, "encoded", true);
    rf_fingerprint fingerprint = {
        .episodes = 1, .contents = contents, .contents_differ = rf_contents_differ};
    if (rf_state_read(&order, fingerprint, json, 6, &state, &err) == RF_OK) {
        rf_epoch_order epoch = rf_order_of_epoch(
            &order, (rf_origin){state.epoch, state.position, state.lanes, state.shares});
        for (uint64_t sample = 0; sample < epoch.samples; sample++)
            if (rf_order_pick(&epoch, sample).clip >= clips)
                abort();
    }
    rf_free(json);
    json_decref(contents);
    return 0;
}
