/* The statistics that LeRobot keeps of each feature. Values that are not finite do not count. */
#include <math.h>
#include <stdlib.h>

#include "base/number.h"
#include "layout/lerobot/write/write.h"

/* Of an episode with more values, the quantiles are of evenly spaced lines. */
#define MOST_SAMPLED ((uint64_t)1 << 20)

enum {
    COUNT,
    MEAN,
    SQUARES,
    LEAST,
    MOST,
    SUMS,
};

const char *const rf_statistic_names[RF_STATS] = {"min", "max", "mean", "std", "q01",
                                                  "q10", "q50", "q90",  "q99"};
static const double quantiles[RF_STATS] = {[RF_STAT_FIRST_QUANTILE] = 0.01, 0.1, 0.5, 0.9, 0.99};

rf_status rf_feature_stats_init(rf_feature_stats *stats, const rf_field *f, rf_error *err)
{
    const rf_column *stored = &f->stored;
    *stats = (rf_feature_stats){.width = stored->ndim ? stored->shape[stored->ndim - 1] : 1,
                                .is_by_channel =
                                    stored->is_frames || rf_column_is_plain_image(&f->given),
                                .has_quantiles = true};
    if (!(stats->values = rf_calloc(stats->width, (RF_STATS + 1) * sizeof *stats->values)))
        return rf_no_memory(err);
    stats->gaps = stats->values + RF_STATS * stats->width;
    return RF_OK;
}

static void add_to_sums(double *sums, double value)
{
    double shift = value - sums[MEAN];
    sums[LEAST] = sums[COUNT] > 0 && sums[LEAST] < value ? sums[LEAST] : value;
    sums[MOST] = sums[COUNT] > 0 && sums[MOST] > value ? sums[MOST] : value;
    sums[MEAN] += shift / ++sums[COUNT];
    sums[SQUARES] += shift * (value - sums[MEAN]);
}

static void thin_out(rf_feature_tally *tally, uint64_t width)
{
    uint64_t kept = rf_ceil_div(tally->sampled.count / rf_max(width, 1), 2);
    for (uint64_t line = 1; line < kept; line++)
        memcpy(tally->sampled.items + line * width, tally->sampled.items + 2 * line * width,
               width * sizeof(double));
    tally->sampled.count = kept * width;
    tally->stride *= 2;
}

rf_status rf_tally_numbers(rf_feature_tally *tally, uint64_t width, rf_dtype dtype,
                           rf_values values, rf_error *err)
{
    if (!tally->sums && !(tally->sums = rf_calloc(width, SUMS * sizeof *tally->sums)))
        return rf_no_memory(err);
    tally->stride = rf_max(tally->stride, 1);
    for (uint64_t at = 0; at < values.bytes / rf_dtype_size(dtype); at += width) {
        if (tally->sampled.count > rf_max(MOST_SAMPLED, 2 * width))
            thin_out(tally, width);
        bool is_sampled = tally->lines++ % tally->stride == 0;
        for (uint64_t i = 0; i < width; i++) {
            double value = rf_number_at(dtype, values.data, at + i);
            if (isfinite(value))
                add_to_sums(tally->sums + i * SUMS, value);
            if (is_sampled && !RF_VEC_APPEND(tally->sampled, &value, 1))
                return rf_no_memory(err);
        }
    }
    return RF_OK;
}

static int ascending(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static void find_quantiles(const rf_feature_tally *tally, uint64_t i, double *sorted,
                           rf_feature_stats *out)
{
    size_t count = 0;
    bool is_in_order = true; /* as times and indexes are */
    for (size_t at = i; at < tally->sampled.count; at += out->width) {
        double value = tally->sampled.items[at];
        if (!isfinite(value))
            continue;
        is_in_order &= !count || sorted[count - 1] <= value;
        sorted[count++] = value;
    }
    if (!is_in_order)
        qsort(sorted, count, sizeof *sorted, ascending);
    for (size_t s = RF_STAT_FIRST_QUANTILE; s < RF_STATS; s++) {
        double place = quantiles[s] * (double)rf_sub(count, 1), part = place - floor(place);
        size_t low = (size_t)place, high = rf_min(low + 1, count - 1);
        out->values[s * out->width + i] =
            count ? sorted[low] * (1 - part) + sorted[high] * part : 0;
    }
}

rf_status rf_tally_end_numbers(rf_feature_tally *tally, rf_feature_stats *out, rf_error *err)
{
    double *sorted = rf_calloc(tally->sampled.count / out->width, sizeof *sorted);
    if (!sorted)
        return rf_no_memory(err);
    for (uint64_t i = 0; i < out->width; i++) {
        double *sums = tally->sums + i * SUMS, *own = out->values + i;
        own[RF_STAT_MIN * out->width] = sums[LEAST];
        own[RF_STAT_MAX * out->width] = sums[MOST];
        own[RF_STAT_MEAN * out->width] = sums[MEAN];
        own[RF_STAT_STD * out->width] = sqrt(sums[SQUARES] / fmax(sums[COUNT], 1));
        out->gaps[i] = (double)out->rows * (1 - sums[COUNT] / (double)tally->lines);
        find_quantiles(tally, i, sorted, out);
        memset(sums, 0, SUMS * sizeof *sums);
    }
    rf_free(sorted);
    tally->sampled.count = tally->lines = tally->stride = 0;
    return RF_OK;
}

void rf_tally_levels(rf_feature_tally *tally, const rf_level_counts *levels)
{
    for (size_t c = 0; c < 3; c++)
        for (size_t level = 0; level < 256; level++)
            tally->levels.by_channel[c][level] += levels->by_channel[c][level];
}

/* The lowest level that more than so many pixels are at or under. */
static double level_above(const uint64_t *counts, double pixels)
{
    size_t level = 0;
    for (uint64_t seen = counts[0]; level < 255 && (double)seen <= pixels;)
        seen += counts[++level];
    return (double)level / 255;
}

void rf_tally_end_levels(rf_feature_tally *tally, rf_feature_stats *out)
{
    for (size_t c = 0; c < 3; c++) {
        const uint64_t *counts = tally->levels.by_channel[c];
        double pixels = 0, sum = 0, squares = 0, *own = out->values + c;
        for (size_t level = 0; level < 256; level++) {
            double value = (double)level / 255;
            pixels += (double)counts[level];
            sum += (double)counts[level] * value;
            squares += (double)counts[level] * value * value;
        }
        double mean = sum / fmax(pixels, 1);
        own[RF_STAT_MIN * out->width] = level_above(counts, 0);
        own[RF_STAT_MAX * out->width] = level_above(counts, pixels - 1);
        own[RF_STAT_MEAN * out->width] = mean;
        own[RF_STAT_STD * out->width] = sqrt(fmax(squares / fmax(pixels, 1) - mean * mean, 0));
        for (size_t s = RF_STAT_FIRST_QUANTILE; s < RF_STATS; s++)
            own[s * out->width] = level_above(counts, quantiles[s] * (pixels - 1));
    }
    tally->levels = (rf_level_counts){0};
}

/* Both are of one place along the width. `weight` is the share of those that are added. */
static void merge_place(double *own, const double *added, uint64_t width, double weight)
{
    double shift = added[RF_STAT_MEAN * width] - own[RF_STAT_MEAN * width];
    double before = own[RF_STAT_STD * width], after = added[RF_STAT_STD * width];
    own[RF_STAT_MEAN * width] += weight * shift;
    own[RF_STAT_STD * width] =
        sqrt((1 - weight) * (before * before + weight * shift * shift) + weight * after * after);
    for (size_t s = 0; s < RF_STATS; s++) {
        bool is_high = s == RF_STAT_MAX || quantiles[s] > 0.5;
        if (weight == 1)
            own[s * width] = added[s * width];
        else if (s != RF_STAT_MEAN && s != RF_STAT_STD)
            own[s * width] = (is_high ? fmax : fmin)(own[s * width], added[s * width]);
    }
}

void rf_feature_stats_merge(rf_feature_stats *all, const rf_feature_stats *more)
{
    for (uint64_t i = 0; i < all->width; i++) {
        double before = (double)all->rows - all->gaps[i],
               added = (double)more->rows - more->gaps[i];
        if (added > 0)
            merge_place(all->values + i, more->values + i, all->width, added / (before + added));
        all->gaps[i] += more->gaps[i];
    }
    all->rows += more->rows;
}

json_t *rf_feature_stats_json(const rf_feature_stats *stats)
{
    json_t *tree = json_object();
    bool ok = tree;
    for (size_t s = 0; ok && s < (stats->has_quantiles ? RF_STATS : RF_STAT_FIRST_QUANTILE); s++) {
        json_t *list = json_array();
        if (s == RF_STAT_STD)
            ok = json_object_set_new(tree, "count", json_pack("[I]", (json_int_t)stats->rows)) == 0;
        for (uint64_t i = 0; ok && i < stats->width; i++) {
            double value = stats->values[s * stats->width + i];
            json_t *number = isfinite(value) ? json_real(value) : json_null();
            ok = json_array_append_new(list, stats->is_by_channel ? json_pack("[[o]]", number)
                                                                  : number) == 0;
        }
        ok &= json_object_set_new(tree, rf_statistic_names[s], list) == 0;
    }
    if (ok)
        return tree;
    json_decref(tree);
    return NULL;
}

static bool parse_statistic(const json_t *list, uint64_t width, double *out)
{
    bool fits = json_array_size(list) == width;
    for (uint64_t i = 0; fits && i < width; i++) {
        const json_t *value = json_array_get(list, i);
        while (json_array_size(value) == 1)
            value = json_array_get(value, 0);
        out[i] = json_is_boolean(value) ? json_is_true(value) : rf_json_number(value, NAN);
        fits = isfinite(out[i]);
    }
    return fits;
}

bool rf_feature_stats_parse(const json_t *tree, rf_feature_stats *out)
{
    for (size_t s = 0; s < RF_STATS; s++) {
        bool fits = parse_statistic(json_object_get(tree, rf_statistic_names[s]), out->width,
                                    out->values + s * out->width);
        if (!fits && s < RF_STAT_FIRST_QUANTILE)
            return false;
        out->has_quantiles &= fits;
    }
    return true;
}
