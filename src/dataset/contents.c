#include "dataset/contents.h"

#include <inttypes.h>
#include <math.h>

#include "base/hash.h"
#include "base/xxh3.h"

#define EPISODES_PER_FRAME 8
#define MOST_DIGESTED_ROW_BYTES RF_KIB(64)
/* How far a lossy codec may move a frame's mean: in levels, and as a share of it. */
#define LOSSY_LEVELS 3
#define LOSSY_SHARE 0.02
#define EXACT_SHARE 1e-5

bool rf_contents_takes_means(const rf_column *column)
{
    return !column->is_variable &&
           (rf_column_has_frames(column) || column->row_bytes > MOST_DIGESTED_ROW_BYTES);
}

/* Of episodes that are spread evenly: each one's first row, or else its first, middle and last. */
static size_t choose_rows(const rf_dataset *dataset, uint64_t episodes, bool is_first_only,
                          uint64_t *rows)
{
    size_t count = 0;
    episodes = rf_min(episodes, dataset->info.episodes);
    for (uint64_t i = 0; i < episodes; i++) {
        uint64_t e = i * (dataset->info.episodes - 1) / rf_max(episodes - 1, 1);
        uint64_t length = dataset->lengths[e];
        for (uint64_t half = 0; length && half < (is_first_only ? 1 : 3); half++)
            rows[count++] = dataset->starts[e] + half * (length - 1) / 2;
    }
    return count;
}

static rf_status add_digest(const rf_dataset *dataset, const rf_named_column *named,
                            const uint64_t *rows, size_t count, uint64_t *sum, rf_error *err)
{
    const rf_array *values;
    RF_TRY(rf_dataset_read_listed(dataset, named, rows, count, &values, err));
    *sum += values->bytes ? rf_xxh3(values->data, values->bytes, 0) : 0;
    rf_array_release(values);
    return RF_OK;
}

static rf_status add_means(const rf_dataset *dataset, const rf_named_column *named,
                           const uint64_t *rows, size_t count, double *sums, rf_error *err)
{
    size_t at_once = named->column->size_count ? 1 : count;
    for (size_t first = 0; first < count; first += at_once) {
        const rf_array *frames;
        RF_TRY(rf_dataset_read_listed(dataset, named, rows + first, at_once, &frames, err));
        size_t elements = rf_product(frames->shape + 1, frames->ndim - 1);
        for (size_t i = 0; i < at_once; i++) {
            for (size_t e = 0; e < elements; e++) {
                double value = rf_array_number(frames, i * elements + e);
                sums[first + i] += fabs(value) < 1e30 ? value / (double)elements : 0;
            }
        }
        rf_array_release(frames);
    }
    return RF_OK;
}

rf_status rf_contents_add(rf_contents *contents, const rf_dataset *dataset,
                          const rf_named_column *const *columns, size_t count, uint64_t episodes,
                          rf_error *err)
{
    uint64_t rows[3 * RF_MOST_SAMPLED_EPISODES], first_rows[RF_MOST_SAMPLED_EPISODES], digest = 0;
    double means[RF_MOST_SAMPLED_EPISODES] = {0};
    size_t row_count = choose_rows(dataset, episodes, false, rows), cameras = 0;
    size_t frames =
        choose_rows(dataset, rf_ceil_div(episodes, EPISODES_PER_FRAME), true, first_rows);
    for (size_t c = 0; row_count && c < count; c++) {
        const rf_column *column = columns[c]->column;
        if (rf_contents_takes_means(column)) {
            if (frames)
                RF_TRY(add_means(dataset, columns[c], first_rows, frames, means, err));
            contents->has_encoded_frames |= column->is_frames;
            cameras++;
        } else if (!column->is_variable || column->dtype == RF_STRING) {
            RF_TRY(add_digest(dataset, columns[c], rows, row_count, &digest, err));
        }
    }
    contents->values = rf_hash_add(contents->values, digest);
    for (size_t i = 0; cameras && i < frames; i++)
        means[i] /= (double)cameras;
    return !cameras || RF_VEC_APPEND(contents->means, means, frames) ? RF_OK : rf_no_memory(err);
}

static json_t *describe(const rf_contents *contents)
{
    json_t *means = json_array();
    for (size_t i = 0; means && i < contents->means.count; i++) {
        if (json_array_append_new(means, json_real(contents->means.items[i])) != 0) {
            json_decref(means);
            return NULL;
        }
    }
    return json_pack("{so so sb}", "values", json_sprintf("%016" PRIx64, contents->values),
                     "frame_means", means, "encoded", contents->has_encoded_frames);
}

rf_status rf_contents_end(rf_contents *contents, rf_status status, json_t **out, rf_error *err)
{
    *out = NULL;
    if (status != RF_ERR_NOMEM)
        *out = status == RF_OK ? describe(contents) : json_null();
    rf_free(contents->means.items);
    return *out ? RF_OK : rf_no_memory(err);
}

bool rf_contents_differ(const json_t *a, const json_t *b)
{
    if (!json_is_object(a) || !json_is_object(b))
        return false;
    const json_t *ours = json_object_get(a, "frame_means"),
                 *theirs = json_object_get(b, "frame_means");
    bool is_lossy =
        json_is_true(json_object_get(a, "encoded")) || json_is_true(json_object_get(b, "encoded"));
    for (size_t i = 0; i < rf_max(json_array_size(ours), json_array_size(theirs)); i++) {
        double x = rf_json_number(json_array_get(ours, i), NAN),
               y = rf_json_number(json_array_get(theirs, i), NAN), size = fmax(fabs(x), fabs(y));
        if (!(fabs(x - y) <= (is_lossy ? LOSSY_LEVELS + LOSSY_SHARE * size : EXACT_SHARE * size)))
            return true;
    }
    return !json_equal(json_object_get(a, "values"), json_object_get(b, "values"));
}
