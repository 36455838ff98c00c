#include <inttypes.h>

#include "transform/options.h"

typedef struct pad_to_step {
    rf_step step;
    uint32_t width;
} pad_to_step;

static const rf_option_spec options[] = {
    {RF_OPTION(pad_to_step, width), .read = rf_option_whole, .is_required = true, .least = 1,
     .most = RF_MOST_SIDE},
    {0},
};

static uint64_t padded_width(const rf_step *step)
{
    return ((const pad_to_step *)step)->width;
}

static rf_status check_lists(const rf_step *step, uint64_t width, uint64_t elements, rf_error *err)
{
    if (width <= padded_width(step))
        return RF_OK;
    return rf_fail(err, RF_ERR_ARGUMENT,
                   "pad_to cannot make a last axis of %" PRIu64 " into one of %" PRIu64, width,
                   padded_width(step));
}

const rf_transform rf_pad_to_transform = {
    .name = "pad_to",
    .options = options,
    RF_STEP_DEFAULTS(pad_to_step, .step = {0}),
    .check_lists = check_lists,
    .padded_width = padded_width,
};
