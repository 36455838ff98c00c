#include "cli/bench_loss.h"

#include <math.h>
#include <string.h>

#define MOST_ROWS 64

typedef struct loss {
    double squares, values;
} loss;

static bool is_plain_camera(const rf_column_info *c)
{
    return c->kind == RF_KIND_IMAGE && c->dtype == RF_UINT8 && !c->has_mixed_sizes;
}

static bool has_like(const rf_dataset *dataset, const rf_column_info *like)
{
    const rf_column_info *c;
    for (size_t i = 0; (c = rf_dataset_column(dataset, i)); i++)
        if (strcmp(c->name, like->name) == 0)
            return is_plain_camera(c) && c->ndim == like->ndim &&
                   memcmp(c->shape, like->shape, c->ndim * sizeof *c->shape) == 0;
    return false;
}

static bool add_row(rf_clips *const *clips, uint64_t row, loss *sum, rf_error *err)
{
    rf_batch *a = NULL, *b = NULL;
    bool ok = rf_clips_read(clips[0], &row, 1, &a, err) == RF_OK &&
              rf_clips_read(clips[1], &row, 1, &b, err) == RF_OK;
    if (ok) {
        const uint8_t *was = rf_batch_at(a, 0)->data, *is = rf_batch_at(b, 0)->data;
        size_t count = rf_batch_at(a, 0)->bytes;
        for (size_t i = 0; i < count; i++)
            sum->squares += (was[i] - is[i]) * (was[i] - is[i]);
        sum->values += (double)count;
    }
    rf_batch_release(a);
    rf_batch_release(b);
    return ok;
}

static bool add_camera(rf_dataset *original, rf_dataset *copy, const char *name, loss *sum,
                       rf_error *err)
{
    rf_clips_opts opts = RF_CLIPS_OPTS(1, .keys_to_load = (const char *[]){name, NULL});
    rf_clips *clips[2] = {NULL, NULL};
    bool ok = rf_clips_create(original, &opts, &clips[0], err) == RF_OK &&
              rf_clips_create(copy, &opts, &clips[1], err) == RF_OK;
    uint64_t rows = ok ? rf_clips_count(clips[0]) : 0, count = rows < MOST_ROWS ? rows : MOST_ROWS;
    /* Even steps could meet nothing but key frames. */
    for (uint64_t i = 0; ok && i < count; i++)
        ok = add_row(clips, i * rows / count + i % (rows / count), sum, err);
    rf_clips_release(clips[0]);
    rf_clips_release(clips[1]);
    return ok;
}

bool bench_measure_loss(rf_dataset *original, rf_dataset *copy, double *out, rf_error *err)
{
    const rf_dataset_info *a = rf_dataset_describe(original), *b = rf_dataset_describe(copy);
    bool have_same_rows = a->episodes == b->episodes && a->episodes &&
                          memcmp(a->lengths, b->lengths, a->episodes * sizeof *a->lengths) == 0;
    loss sum = {0};
    const rf_column_info *c;
    for (size_t i = 0; have_same_rows && (c = rf_dataset_column(original, i)); i++)
        if (is_plain_camera(c) && has_like(copy, c) &&
            !add_camera(original, copy, c->name, &sum, err))
            return false;
    *out = sum.values == 0    ? NAN
           : sum.squares == 0 ? INFINITY
                              : 10 * log10(UINT8_MAX * UINT8_MAX * sum.values / sum.squares);
    return true;
}
