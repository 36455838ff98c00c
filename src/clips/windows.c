/* From the options to a window, a column and outputs for each key. */
#include <math.h>

#include "base/opts.h"
#include "clips/builder.h"
#include "clips/computed.h"
#include "column/concat.h"
#include "column/derived.h"
#include "column/memory.h"
#include "column/sizes.h"

typedef rf_clips_builder builder;

/* A window as it is asked for. */
typedef struct request {
    rf_key_offsets given;
    rf_window_opts more;
    const char *const *names; /* of its columns */
    size_t name_count;
    uint64_t summed_rows;
} request;

static void release_array(const void *array)
{
    rf_array_release(array);
}

static bool is_listed(const char *const *names, const char *name)
{
    return name && rf_has_name(names, rf_count_names(names), name);
}

/* A column of rows, or else one of episodes. */
static rf_status find_input(const builder *b, const char *name, rf_window_input *out)
{
    const rf_dataset *dataset = b->clips->dataset;
    const rf_named_column *of_episodes = rf_named_columns_find(&dataset->episode_columns, name);
    if (of_episodes && !rf_dataset_column_named(dataset, name, false)) {
        *out = (rf_window_input){of_episodes, dataset->episode_rows, .is_of_episodes = true};
        return RF_OK;
    }
    *out = (rf_window_input){.starts = dataset->starts};
    return rf_dataset_find(dataset, name, &out->stored, b->err);
}

/* A cached one has only the episodes' rows, end to end. */
static rf_status cache_column(const builder *b, const rf_named_column *named, rf_column **out)
{
    const rf_dataset *dataset = b->clips->dataset;
    const rf_array *all;
    rf_column *packed;
    RF_TRY(rf_dataset_pack_column(dataset, named->column, false, &packed, b->err));
    rf_dataset blamed = {
        .info = dataset->info, .starts = b->clips->row_starts, .lengths = dataset->lengths};
    rf_status status =
        rf_dataset_read_rows(&blamed, named->info.name, packed, 0, packed->rows, &all, b->err);
    if (status == RF_OK)
        status = rf_memory_column_create(
            packed, (rf_memory_rows){all->data, all->offsets, all->nulls, all, release_array}, out,
            b->err);
    rf_column_release(packed);
    return status;
}

/* The builder or the dataset holds the column. */
static rf_status get_operand(const builder *b, const char *name, rf_window_input *input,
                             rf_operand *out)
{
    RF_TRY(find_input(b, name, input));
    *out = (rf_operand){input->stored->column, input->starts, input->is_of_episodes};
    if (input->is_of_episodes || !is_listed(b->opts.keys_to_cache, name))
        return RF_OK;
    rf_column **cached = &b->cached[input->stored - b->clips->dataset->columns.items];
    if (!*cached)
        RF_TRY(cache_column(b, input->stored, cached));
    *out = (rf_operand){*cached, input->starts = b->clips->row_starts, false};
    return RF_OK;
}

static bool is_stepwise(const request *r)
{
    rf_geometry_opts geometry;
    return rf_opts_read(&geometry, sizeof geometry, r->more.geometry, NULL) == RF_OK &&
           geometry.is_stepwise;
}

static double origin_offset(const builder *b, const request *r)
{
    double rows = r->more.relative_offset * (r->given.seconds ? b->clips->dataset->info.fps : 1);
    rows = fabs(rows - nearbyint(rows)) <= 1e-6 ? nearbyint(rows) : rows;
    return r->more.between == RF_BETWEEN_LATEST    ? floor(rows)
           : r->more.between == RF_BETWEEN_NEAREST ? ceil(rows - 0.5)
                                                   : rows;
}

static rf_status make_input(const builder *b, const request *r, rf_window *w, size_t i,
                            rf_column **out)
{
    rf_computation how = {.clips = b->clips,
                          .offsets = &w->offsets,
                          .origin_zero = r->more.relative_zero,
                          .origin_offset = origin_offset(b, r),
                          .summed_rows = r->summed_rows,
                          .between = r->more.between,
                          .geometry = r->more.geometry,
                          .relative_dims = r->given.relative_dims,
                          .relative_dim_count = r->given.relative_dim_count};
    RF_TRY(get_operand(b, r->names[i], &w->inputs[i], &how.values));
    if (!w->is_computed) {
        *out = rf_column_retain(how.values.column);
        return RF_OK;
    }
    if (r->given.relative_to)
        RF_TRY(get_operand(b, r->given.relative_to, &(rf_window_input){0}, &how.origin));
    else if (is_stepwise(r))
        how.origin = how.values;
    uint64_t digest;
    RF_TRY(rf_computed_column_create(&how, out, &digest, b->err));
    w->digest = digest ? rf_hash_add(w->digest, digest) : w->digest;
    return RF_OK;
}

static rf_status check_alike(const builder *b, const rf_window *w, size_t i, rf_column **columns)
{
    const rf_dataset *dataset = b->clips->dataset;
    const rf_named_column *first = w->inputs[0].stored, *own = w->inputs[i].stored;
    rf_pixel_range ranges[2] = {RF_RANGE_NONE, RF_RANGE_NONE};
    if (!w->inputs[0].is_of_episodes && !w->inputs[i].is_of_episodes) {
        RF_TRY(rf_dataset_range(dataset, first, &ranges[0], b->err));
        RF_TRY(rf_dataset_range(dataset, own, &ranges[1], b->err));
    }
    if ((rf_columns_can_follow(columns[0], columns[i]) ||
         rf_columns_differ_only_in_size(columns[0], columns[i])) &&
        (ranges[0] == RF_RANGE_LEVELS) == (ranges[1] == RF_RANGE_LEVELS))
        return RF_OK;
    return rf_fail(b->err, RF_ERR_ARGUMENT,
                   "'%s' and '%s' cannot share an array: their kinds, shapes or ranges differ",
                   first->info.name, own->info.name);
}

static rf_status share_chances(const builder *b, const request *r, rf_window *w)
{
    double all = 0;
    for (size_t i = 0; i < w->input_count; i++) {
        double weight = r->more.weights ? r->more.weights[i] : 1;
        w->inputs[i].chance_end = all += weight >= 0 ? weight : NAN;
    }
    if (!(all > 0 && isfinite(all)))
        return rf_fail(b->err, RF_ERR_ARGUMENT, "its weights must be 0 or more, and not all 0");
    w->salt = rf_hash_text(0, r->more.group ? r->more.group : "");
    for (size_t i = 0; i < w->input_count; i++) {
        w->inputs[i].chance_end /= all;
        w->salt = r->more.group ? w->salt : rf_hash_text(rf_hash_add(w->salt, i), r->names[i]);
        w->digest = rf_hash_add(rf_hash_text(w->digest, r->names[i]),
                                (uint64_t)(w->inputs[i].chance_end * 0x1p30));
    }
    w->digest = rf_hash_add(w->digest, w->salt);
    b->clips->draws = true;
    return RF_OK;
}

/* The inputs' columns, end to end. */
static rf_status join_inputs(const builder *b, const request *r, rf_window *w, rf_column **columns)
{
    for (uint64_t i = 0, base = 0; i < w->input_count; base += columns[i++]->rows) {
        RF_TRY(make_input(b, r, w, i, &columns[i]));
        w->inputs[i].base = base;
        if (i)
            RF_TRY(check_alike(b, w, i, columns));
    }
    if (w->input_count == 1) {
        w->column = rf_column_retain(columns[0]);
        return RF_OK;
    }
    RF_TRY(share_chances(b, r, w));
    RF_TRY(rf_columns_promote(columns, w->input_count, b->err));
    return rf_concat_column_create(columns, w->input_count, &w->column, b->err);
}

/* Takes over the offsets. */
static rf_status add_window(const builder *b, const request *r, rf_offsets offsets, rf_window **out)
{
    const rf_key_offsets *given = &r->given;
    rf_window *w = *out = &b->clips->windows[b->clips->window_count++];
    *w = (rf_window){.name = rf_strdup(given->key),
                     .inputs = rf_calloc(r->name_count, sizeof *w->inputs),
                     .input_count = r->name_count,
                     .offsets = offsets,
                     .is_computed = given->relative_to || r->more.geometry || r->summed_rows ||
                                    offsets.fractions,
                     .dropout = r->more.dropout};
    w->digest = strcmp(given->key, *r->names) == 0 ? 0 : rf_hash_text(0, *r->names);
    w->digest = rf_offsets_digest(&offsets, w->digest);
    if (given->relative_to)
        w->digest = rf_hash_text(w->digest, given->relative_to);
    for (size_t i = 0; given->relative_to && given->relative_dims && i < given->relative_dim_count;
         i++)
        w->digest = rf_hash_add(w->digest, given->relative_dims[i]);
    if (w->dropout > 0)
        w->digest = rf_hash_add(w->digest, (uint64_t)(w->dropout * 0x1p30));
    b->clips->draws |= w->dropout > 0;
    rf_column **columns = rf_calloc(r->name_count, sizeof(rf_column *));
    rf_status status =
        w->name && w->inputs && columns ? join_inputs(b, r, w, columns) : rf_no_memory(b->err);
    for (size_t i = 0; columns && i < r->name_count; i++)
        rf_column_release(columns[i]);
    rf_free((void *)columns);
    if (status == RF_ERR_ARGUMENT)
        rf_error_prefix(b->err, "the window of '%s'", given->key);
    return status;
}

static bool is_named_as_actions(const char *name)
{
    if (strncmp(name, "action", strlen("action")) != 0)
        return false;
    name += strlen("action");
    name += *name == 's';
    return !*name || *name == '.' || *name == '/';
}

/* With no frameskip there is no row to lose, and only "action" changes its shape. */
static bool is_dense(const builder *b, const char *name, const rf_column *column)
{
    if (b->opts.dense)
        return is_listed(b->opts.dense, name);
    if (column->is_variable)
        return false;
    return strcmp(name, "action") == 0 ||
           (b->opts.frameskip > 1 && is_named_as_actions(name) && !rf_column_has_frames(column));
}

/* stable-worldmodel's rules. */
static rf_status add_by_steps(const builder *b, const char *name)
{
    request r = {.given.key = name, .names = &name, .name_count = 1};
    rf_window_input input;
    rf_window *w;
    RF_TRY(find_input(b, name, &input));
    const rf_column *column = input.stored->column;
    bool has_axis = b->opts.num_steps && !rf_dtype_is_text(column->dtype) && !input.is_of_episodes;
    r.summed_rows = is_listed(b->opts.summed, name) ? b->opts.frameskip : 0;
    bool takes_all = has_axis && !r.summed_rows && is_dense(b, name, column);
    rf_offsets offsets = {.count = has_axis ? b->opts.num_steps : 1, .stride = b->opts.frameskip};
    if (takes_all)
        offsets = (rf_offsets){.count = offsets.count * offsets.stride, .stride = 1};
    b->clips->has_more_dense |= takes_all && !b->opts.dense && strcmp(name, "action") != 0;
    RF_TRY(add_window(b, &r, offsets, &w));
    w->axis = takes_all ? RF_AXIS_STEPS : has_axis ? RF_AXIS_ROWS : RF_AXIS_NONE;
    w->steps = has_axis ? b->opts.num_steps : 0;
    return rf_clips_add_output(b->clips, w, RF_ROLE_ROWS, b->err);
}

static rf_status read_request(const builder *b, const rf_key_offsets *given, request *r)
{
    *r = (request){
        .given = *given, .names = given->column ? &given->column : &given->key, .name_count = 1};
    RF_TRY(rf_opts_read(&r->more, sizeof r->more, given->more, b->err));
    if (r->more.one_of) {
        r->names = r->more.one_of;
        r->name_count = rf_count_names(r->names);
    }
    /* A pose or an angle says enough of what lies between two rows. */
    rf_geometry_opts geometry;
    RF_TRY(rf_opts_read(&geometry, sizeof geometry, r->more.geometry, b->err));
    if (!r->more.between && !given->seconds && (geometry.pose || geometry.angle_count))
        r->more.between = RF_BETWEEN_LINEAR;
    return RF_OK;
}

/* Each is of the rows up to the next offset. */
static rf_status count_summed_rows(const builder *b, const rf_offsets *o, uint64_t *out)
{
    bool is_even = o->count > 1 && o->whole[1] > o->whole[0];
    for (uint64_t i = 2; is_even && i < o->count; i++)
        is_even = o->whole[i] - o->whole[i - 1] == o->whole[1] - o->whole[0];
    if (!is_even)
        return rf_fail(b->err, RF_ERR_ARGUMENT, "sums need two offsets or more, in equal steps");
    *out = (uint64_t)(o->whole[1] - o->whole[0]);
    return RF_OK;
}

static rf_status check_request(const builder *b, const request *r)
{
    const rf_key_offsets *given = &r->given;
    const rf_window_opts *more = &r->more;
    if ((unsigned)given->pad > RF_PAD_REPEAT || (unsigned)given->mask > RF_MASK_NONE ||
        (unsigned)more->between > RF_BETWEEN_SUM || (unsigned)more->zero > RF_ZERO_AT_END ||
        (unsigned)more->relative_zero > RF_ZERO_AT_END ||
        memcmp(given->reserved, (uint64_t[RF_COUNT_OF(given->reserved)]){0},
               sizeof given->reserved) != 0)
        return rf_fail(b->err, RF_ERR_ARGUMENT, "a choice is unknown to reelfeed " RF_VERSION);
    if (!r->name_count || !(more->dropout >= 0 && more->dropout <= 1))
        return rf_fail(b->err, RF_ERR_ARGUMENT, "it needs a column, and a dropout from 0 to 1");
    double origin = origin_offset(b, r);
    if (!(fabs(origin) <= (double)RF_MAX_ROWS) ||
        (origin != floor(origin) && (!more->between || more->between == RF_BETWEEN_SUM)))
        return rf_fail(b->err, RF_ERR_ARGUMENT,
                       "what it is relative to is at no whole row, and it has no interpolation");
    for (size_t i = 0; i < r->name_count; i++)
        RF_TRY(find_input(b, r->names[i], &(rf_window_input){0}));
    return RF_OK;
}

rf_status rf_windows_prepare(builder *b)
{
    const rf_key_offsets *all = b->opts.offsets;
    for (const rf_key_offsets *given = all; given->key; given++) {
        request r;
        rf_offsets *offsets = &b->offsets[b->offset_count++];
        for (const rf_key_offsets *other = all; other < given; other++)
            if (strcmp(other->key, given->key) == 0)
                return rf_fail(b->err, RF_ERR_ARGUMENT, "the key '%s' would be given twice",
                               given->key);
        rf_status status = read_request(b, given, &r);
        if (status == RF_OK)
            status = rf_offsets_init(offsets, given, &r.more, b->clips->dataset->info.fps, b->err);
        if (status == RF_OK)
            status = check_request(b, &r);
        if (status == RF_OK && r.more.between == RF_BETWEEN_SUM)
            status = count_summed_rows(b, offsets, &r.summed_rows);
        if (status == RF_ERR_ARGUMENT)
            rf_error_prefix(b->err, "the window of '%s'", given->key);
        RF_TRY(status);
    }
    return RF_OK;
}

static rf_status add_by_offsets(const builder *b, const rf_key_offsets *given)
{
    rf_offsets *prepared = &b->offsets[given - b->opts.offsets], offsets = *prepared;
    request r;
    rf_window *w;
    RF_TRY(read_request(b, given, &r));
    if (r.more.between == RF_BETWEEN_SUM)
        RF_TRY(count_summed_rows(b, &offsets, &r.summed_rows));
    *prepared = (rf_offsets){0};
    RF_TRY(add_window(b, &r, offsets, &w));
    bool drops_axis = r.more.has_no_axis || w->inputs->stored->drops_lone_axis;
    w->axis = given->count == 1 && drops_axis ? RF_AXIS_NONE : RF_AXIS_ROWS;
    return rf_clips_add_output(b->clips, w, RF_ROLE_ROWS, b->err);
}

static rf_status add_key(const builder *b, const char *key)
{
    const rf_key_offsets *given = b->opts.offsets;
    while (given->key && strcmp(given->key, key) != 0)
        given++;
    if (rf_clips_find_output(b->clips, key) < b->clips->output_count)
        return RF_OK;
    return given->key ? add_by_offsets(b, given) : add_by_steps(b, key);
}

static rf_status add_masks(const builder *b, const rf_key_offsets *given)
{
    rf_clips *clips = b->clips;
    const rf_window *w = clips->feeds[rf_clips_find_output(clips, given->key)].window;
    if (given->mask != RF_MASK_NONE)
        RF_TRY(rf_clips_add_output(
            clips, w, given->mask == RF_MASK_IS_PAD ? RF_ROLE_IS_PAD : RF_ROLE_IS_REAL, b->err));
    return w->dropout > 0 ? rf_clips_add_output(clips, w, RF_ROLE_HAS, b->err) : RF_OK;
}

static rf_status add_goal(const builder *b, const rf_option *pair)
{
    request r = {.given.key = pair->value, .names = &pair->name, .name_count = 1};
    rf_window *w;
    RF_TRY(add_window(b, &r, (rf_offsets){.count = 1}, &w));
    w->is_goal = true;
    w->axis = rf_dtype_is_text(w->column->dtype) ? RF_AXIS_NONE : RF_AXIS_ROWS;
    w->digest = rf_hash_add(w->digest, rf_goals_digest(&b->clips->goals));
    return rf_clips_add_output(b->clips, w, RF_ROLE_ROWS, b->err);
}

rf_status rf_windows_add(builder *b)
{
    const rf_named_columns *columns = &b->clips->dataset->columns;
    for (size_t i = 0; !b->opts.keys_to_load && i < b->clips->dataset->info.columns; i++)
        RF_TRY(add_key(b, columns->items[i].info.name));
    for (const char *const *key = b->opts.keys_to_load; key && *key; key++)
        RF_TRY(add_key(b, *key));
    for (const rf_key_offsets *given = b->opts.offsets; given->key; given++)
        RF_TRY(add_key(b, given->key));
    for (const rf_key_offsets *given = b->opts.offsets; given->key; given++)
        RF_TRY(add_masks(b, given));
    for (const rf_option *pair = b->goal_keys; pair && pair->name; pair++)
        RF_TRY(add_goal(b, pair));
    return RF_OK;
}
