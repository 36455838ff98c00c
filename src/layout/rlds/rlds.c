/* Opens the folder. Only the shards that hold chosen episodes are looked at. */
#include "layout/rlds/rlds.h"

#include <inttypes.h>

#include "layout/layout.h"

typedef struct rlds {
    rf_opener o;
    rf_rlds_features features;
    rf_rlds_shards shards;
    rf_rlds_records *records;
} rlds;

static rf_status list_keys(const rlds *r)
{
    rf_names *keys = &r->records->keys;
    for (size_t i = 0; i < r->features.count; i++) {
        const rf_rlds_feature *f = &r->features.items[i];
        if (!rf_names_add(keys, rf_strdup(f->key)) ||
            (f->lengths_key && !rf_names_add(keys, rf_strdup(f->lengths_key))))
            return rf_no_memory(r->o.err);
    }
    rf_names_sort_by_bytes(keys);
    return RF_OK;
}

/* Leaves the other shards with no episodes, and numbers the records of these. */
static rf_status add_chosen_shards(rlds *r, const uint8_t *is_chosen)
{
    rf_dataset *dataset = r->o.dataset;
    rf_rlds_records *records = r->records;
    uint64_t *rows = dataset->episode_rows = rf_calloc(dataset->info.episodes, sizeof *rows);
    if (!rows)
        return rf_no_memory(r->o.err);
    for (uint64_t i = 0, e = 0; i < r->shards.count; i++) {
        rf_rlds_shard *shard = &r->shards.items[i];
        bool is_needed = memchr(is_chosen + e, true, shard->episodes);
        for (uint64_t end = e + shard->episodes; e < end; e++)
            rows[e] = is_needed ? records->count++ : UINT64_MAX;
        if (!is_needed) {
            shard->episodes = 0;
            continue;
        }
        const rf_source *root = dataset->source;
        rf_indexed_file file = {.source = rf_source_create(root, "%s/%s", root->path, shard->name)};
        RF_TRY(rf_dataset_add_storage(dataset, file.source, r->o.err));
        if (!RF_VEC_APPEND(records->files, &file, 1))
            return rf_no_memory(r->o.err);
        rf_source_retain(file.source);
    }
    return RF_OK;
}

static rf_status scan_shard(const void *keys, rf_index_reader *reader, const rf_source *source,
                            rf_byte_vec *out, rf_error *err)
{
    return rf_tfrecord_scan(reader, source, keys, out, err);
}

static rf_status index_shards(const rlds *r)
{
    rf_rlds_records *records = r->records;
    size_t count = records->files.count;
    rf_scanner scanner = {.scan = scan_shard, .user = &records->keys};
    rf_digest_text(&scanner.key, "tfrecord");
    rf_digest_number(&scanner.key, RF_TFRECORD_INDEX_VERSION);
    for (size_t i = 0; i < records->keys.count; i++)
        rf_digest_text(&scanner.key, records->keys.items[i]);
    rf_status status = rf_opener_scan(&r->o, &scanner, records->files.items, count);
    if (status == RF_ERR_NOT_FOUND)
        rf_error_append(r->o.err, "; " RF_RLDS_INFO " lists it. To open only the shards that are "
                                  "there, give split or episodes");
    RF_TRY(status);
    records->indexes = rf_calloc(count, sizeof *records->indexes);
    records->file_ends = rf_calloc(count, sizeof *records->file_ends);
    if (!records->indexes || !records->file_ends)
        return rf_no_memory(r->o.err);
    for (uint64_t i = 0, file = 0, end = 0; i < r->shards.count; i++) {
        const rf_rlds_shard *shard = &r->shards.items[i];
        if (!shard->episodes)
            continue;
        const rf_byte_vec *bytes = &records->files.items[file].index;
        rf_tf_index *index = &records->indexes[file];
        RF_TRY(rf_tf_index_parse(rf_cursor_over(bytes->items, bytes->count), records->keys.count,
                                 index, r->o.err));
        if (index->records != shard->episodes)
            return rf_fail(r->o.err, RF_ERR_CORRUPT,
                           "%s holds %" PRIu64 " episodes, but " RF_RLDS_INFO " says %" PRIu64,
                           shard->name, index->records, shard->episodes);
        records->file_ends[file++] = end += index->records;
    }
    return RF_OK;
}

/* Nothing stores it, but any feature of one size tells. RLDS requires is_first. */
static uint64_t count_steps(const rlds *r, uint64_t record)
{
    uint64_t steps = 0;
    for (size_t i = 0; i < r->features.count; i++) {
        const rf_rlds_feature *f = &r->features.items[i];
        bool is_first = strcmp(f->name, "is_first") == 0;
        if (f->per_episode || f->lengths_key || (steps && !is_first))
            continue;
        const rf_tf_list *list = rf_rlds_find_list(r->records, f, record);
        if (list && list->count)
            steps = list->count / rf_rlds_values(f);
    }
    return steps;
}

static rf_status measure_episodes(rlds *r, const uint8_t *is_chosen)
{
    rf_dataset *dataset = r->o.dataset;
    rf_rlds_records *records = r->records;
    if (!(records->step_ends = rf_calloc(records->count, sizeof *records->step_ends)))
        return rf_no_memory(r->o.err);
    bool has_sample = false;
    for (uint64_t e = 0, steps = 0; e < dataset->info.episodes; e++) {
        uint64_t record = dataset->episode_rows[e];
        dataset->starts[e] = steps;
        if (record == UINT64_MAX)
            continue;
        dataset->lengths[e] = count_steps(r, record);
        if (!has_sample && is_chosen[e])
            r->o.sample_row = steps;
        has_sample |= is_chosen[e] && dataset->lengths[e];
        records->step_ends[record] = steps += dataset->lengths[e];
    }
    return RF_OK;
}

/* Encoded images are stored as they were given, so the declared format and size prove nothing. */
static rf_status decode_images(const rlds *r, const rf_rlds_feature *f, rf_column *stored,
                               rf_column **out)
{
    rf_opener o = r->o;
    rf_image_info info = {0};
    o.sample_row = f->per_episode ? 0 : o.sample_row;
    if (rf_dtype_is_text(f->dtype))
        RF_TRY(rf_opener_find_images(&o, f->name, stored, false, &info));
    if (f->dtype == RF_BYTES && stored->rows && info.format == RF_IMAGE_NONE &&
        !rf_opener_is_raw(&o, f->name))
        return rf_fail(o.err, RF_ERR_UNSUPPORTED,
                       "it is declared an image, but its first rows hold none; name it in "
                       "raw_columns to get its bytes");
    if (f->image.dtype == RF_FLOAT32) {
        info.dtype = RF_FLOAT32;
        info.channels = 1;
        info.has_packed_floats = true;
    } else if (info.dtype == RF_UINT8 && f->image.channels != 1) {
        info.channels = 3;
    }
    return rf_opener_decode(stored, info, out, o.err);
}

static rf_status add_column(const rlds *r, const rf_rlds_feature *f)
{
    const rf_opener *o = &r->o;
    if (rf_dataset_column_named(o->dataset, f->name, f->per_episode))
        return rf_fail(o->err, RF_ERR_CORRUPT, "two features are named '%s'", f->name);
    rf_column *stored, *column;
    RF_TRY(rf_rlds_column_create(r->records, f, &stored, o->err));
    rf_status status = decode_images(r, f, stored, &column);
    rf_column_release(stored);
    RF_TRY(status);
    if (!f->per_episode)
        return rf_opener_add(o, f->name, column);
    status = rf_dataset_add_episode_column(o->dataset, f->name, column, o->err);
    rf_column_release(column);
    return status;
}

static rf_status read_chosen(rlds *r, const uint8_t *is_chosen)
{
    if (!(r->records = rf_calloc(1, sizeof *r->records)))
        return rf_no_memory(r->o.err);
    r->records->refs = 1;
    RF_TRY(list_keys(r));
    RF_TRY(add_chosen_shards(r, is_chosen));
    RF_TRY(index_shards(r));
    RF_TRY(measure_episodes(r, is_chosen));
    for (size_t i = 0; i < r->features.count; i++) {
        const rf_rlds_feature *f = &r->features.items[i];
        RF_TRY(rf_opener_skip_unsupported(&r->o, f->name, add_column(r, f)));
    }
    return RF_OK;
}

static rf_status read_descriptions(rlds *r, json_t *features)
{
    const rf_opener *o = &r->o;
    o->dataset->info.format = "tfrecord";
    RF_TRY(rf_opener_set_layout(o, "rlds"));
    RF_TRY(rf_rlds_read_features(o, features, &r->features));
    if (!r->features.count)
        return rf_fail(o->err, RF_ERR_UNSUPPORTED, "it has no features that can be read");
    json_t *info = NULL;
    rf_status status = rf_opener_read_json(o, RF_RLDS_INFO, &info);
    if (status == RF_ABSENT)
        return rf_fail(o->err, RF_ERR_FORMAT,
                       "it has RLDS's " RF_RLDS_FEATURES ", but not the " RF_RLDS_INFO
                       " that lists its splits and shards");
    if (status == RF_OK)
        status = rf_rlds_read_info(o, info, &r->shards);
    json_decref(info);
    return status;
}

/* Other programs write files of that name too. */
static bool is_from_tfds(const json_t *features)
{
    return json_object_get(features, "featuresDict") ||
           strstr(rf_json_text(features, "type"), "tensorflow_datasets");
}

static rf_status open_rlds(const rf_opener *o, bool has_shards)
{
    rlds r = {.o = *o};
    json_t *features = NULL;
    uint8_t *is_chosen = NULL;
    rf_status status = rf_opener_read_json(o, RF_RLDS_FEATURES, &features);
    if (status == RF_OK)
        status =
            has_shards || is_from_tfds(features) ? read_descriptions(&r, features) : RF_DECLINED;
    else if (status == RF_ABSENT || (!has_shards && status != RF_ERR_NOMEM))
        status = RF_DECLINED;
    json_decref(features);
    if (status == RF_OK)
        status = rf_opener_choose_episodes(o, &is_chosen);
    if (status == RF_OK)
        status = read_chosen(&r, is_chosen);
    rf_free(is_chosen);
    rf_rlds_records_release(r.records);
    rf_rlds_shards_free(&r.shards);
    rf_rlds_features_free(&r.features);
    return status;
}

static bool claims_folder(const rf_names *entries)
{
    bool has_shards = false;
    if (!rf_names_have(entries, RF_RLDS_FEATURES))
        return false;
    for (size_t i = 0; !has_shards && i < entries->count; i++)
        has_shards = strstr(entries->items[i], ".tfrecord");
    return has_shards;
}

static rf_status from_folder(const rf_opener *o)
{
    bool has_shards = claims_folder(o->entries);
    bool is_described =
        rf_names_have(o->entries, RF_RLDS_FEATURES) && rf_names_have(o->entries, RF_RLDS_INFO);
    return has_shards || is_described ? open_rlds(o, has_shards) : RF_DECLINED;
}

static rf_status from_unlisted(const rf_opener *o)
{
    return open_rlds(o, false);
}

static rf_status from_file(const rf_opener *o, rf_cursor head)
{
    const uint8_t *length = rf_take(&head, sizeof(uint64_t));
    if (!length || rf_take_u32(&head) != rf_tfrecord_checksum(length, sizeof(uint64_t)))
        return RF_DECLINED;
    return rf_fail(o->err, RF_ERR_FORMAT,
                   "a TFRecord file does not say what its records mean. If it is a shard of RLDS, "
                   "open its folder, which has " RF_RLDS_FEATURES " and " RF_RLDS_INFO);
}

const rf_layout rf_rlds_layout = {
    .name = "rlds",
    .from_folder = from_folder,
    .claims_folder = claims_folder,
    .from_unlisted = from_unlisted,
    .from_file = from_file,
};
