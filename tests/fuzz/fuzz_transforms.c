/* Four bytes choose the image, and the rest describe its transforms. Stopping after the fixed steps
 * must change nothing. */
#include <stdlib.h>

#include "fuzz.h"
#include "transform/numbers.h"
#include "transform/pipeline.h"

static void run(const rf_pipeline *p, const uint8_t *image, uint64_t luck)
{
    size_t bytes = rf_form_bytes(p->out);
    uint8_t *scratch = aligned_alloc(64, p->scratch_bytes), *whole = malloc(bytes),
            *halves = malloc(bytes);
    uint8_t *fixed = malloc(rf_form_bytes(rf_form_between(p->fixed)));
    rf_pipeline_run(p, RF_ALL_STEPS, &(rf_frame){.in = image, .out = whole, .seed = luck}, scratch);
    rf_pipeline_run(p, RF_FIXED_STEPS, &(rf_frame){.in = image, .out = fixed}, scratch);
    rf_pipeline_run(p, RF_LATER_STEPS,
                    &(rf_frame){.in = fixed, .out = halves, .seed = luck, .streams = true},
                    scratch);
    if (memcmp(whole, halves, bytes) != 0)
        abort();
    free(scratch);
    free(whole);
    free(halves);
    free(fixed);
}

static void try_recipe(const rf_recipe *recipe, const uint8_t *data)
{
    static const rf_dtype dtypes[] = {RF_UINT8, RF_UINT8, RF_UINT16, RF_FLOAT32};
    rf_form form = {dtypes[data[2] % 4], data[0] % 64, data[1],
                    data[2] & 4   ? 1
                    : data[2] & 8 ? 4
                                  : 3,
                    data[2] >> 7};
    size_t bytes = rf_form_bytes(form), count = bytes / rf_dtype_size(form.dtype);
    uint8_t *image = malloc(bytes + !bytes);
    for (size_t i = 0; i < bytes; i++)
        image[i] = (uint8_t)(i * 37 % (form.dtype == RF_FLOAT32 ? 63 : 256));
    rf_pipeline pipeline;
    if (rf_pipeline_fit(recipe, form, &pipeline, NULL) == RF_OK &&
        pipeline.most_bytes * recipe->steps.count < RF_MIB(4))
        run(&pipeline, image, data[3]);
    rf_number_form numbers = {form.dtype, 1, 3}, result;
    if (!recipe->is_for_images && count &&
        rf_numbers_fit(recipe, numbers, &result, NULL) == RF_OK &&
        count * result.width < RF_MIB(4)) {
        void *out = malloc(count / 3 * result.width * rf_dtype_size(result.dtype) + 1);
        rf_numbers_apply(recipe, numbers, image, count / 3, out);
        free(out);
    }
    free(image);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_t *list = NULL;
    rf_recipe recipe = {0};
    rf_error err;
    if (size > 4 && rf_yaml_parse((const char *)data + 4, size - 4, &list, &err) == RF_OK &&
        rf_recipe_parse(list, "", &recipe, &err) == RF_OK)
        try_recipe(&recipe, data);
    rf_recipe_free(&recipe);
    json_decref(list);
    return 0;
}
