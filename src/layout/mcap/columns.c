/* Which topics and fields become columns. One that the user has named must be there, and one that
 * was only found is left out if it cannot be read in every episode. */
#include "column/derived.h"
#include "column/memory.h"
#include "config/choices.h"
#include "layout/mcap/mcap.h"

#define FRESH_NAME "is_fresh"
#define TIME_NAME "timestamp"
#define USUAL_MAX_AGE 1.0

typedef struct field {
    char *name;            /* its topic, and then any path after a dot */
    const rf_topic *first; /* in the first episode */
    bool is_named;
    rf_column **parts; /* by episode; NULL once it is left out */
} field;

typedef struct builder {
    const rf_opener *o;
    const rf_bag *bags, *first;
    uint64_t episodes, max_age;
    RF_VEC(field) fields;
    const char *leader; /* the topic whose messages are the rows, unless there is an fps */
    json_t *joints;     /* by column */
    rf_row_times rows;
} builder;

static bool is_own_name(const char *name)
{
    return strcmp(name, FRESH_NAME) == 0 || strcmp(name, TIME_NAME) == 0;
}

static rf_status refuse_topic(const builder *b, const rf_bag *bag, const char *name)
{
    rf_choices choices = {.given = name};
    for (size_t i = 0; i < bag->topics.count; i++)
        rf_choices_add(&choices, bag->topics.items[i]->name);
    rf_choices_explain(&choices, RF_ERR_KEY, "topic", b->o->err);
    rf_error_name_file(b->o->err, bag->path);
    return RF_ERR_KEY;
}

/* Takes over the name. */
static rf_status add_field(builder *b, char *name, const rf_topic *topic, bool is_named)
{
    for (size_t i = 0; name && i < b->fields.count; i++) {
        if (strcmp(b->fields.items[i].name, name) == 0) {
            b->fields.items[i].is_named |= is_named;
            rf_free(name);
            return RF_OK;
        }
    }
    bool has_room = b->fields.count < RF_MAX_COLUMNS;
    if (name && has_room && RF_VEC_APPEND(b->fields, (&(field){name, topic, is_named, NULL}), 1))
        return RF_OK;
    rf_free(name);
    return has_room ? rf_no_memory(b->o->err)
                    : rf_fail(b->o->err, RF_ERR_UNSUPPORTED,
                              "it has too many fields: name those to read");
}

/* Topics may have dots too, so the longest counts. */
static rf_status add_named(builder *b, const char *name)
{
    const rf_topic *found = NULL;
    if (is_own_name(name))
        return RF_OK;
    for (size_t i = 0; i < b->first->topics.count; i++) {
        const rf_topic *topic = b->first->topics.items[i];
        size_t length = strlen(topic->name);
        if (strncmp(name, topic->name, length) == 0 && (!name[length] || name[length] == '.') &&
            (!found || length > strlen(found->name)))
            found = topic;
    }
    if (found)
        return add_field(b, rf_strdup(name), found, true);
    return refuse_topic(b, b->first, rf_path_of("%.*s", (int)strcspn(name, "."), name).chars);
}

static rf_status add_described(builder *b)
{
    json_t *given = b->o->described->columns;
    const char *name;
    for (size_t i = 0; (name = rf_description_name(given, i)); i++)
        RF_TRY(add_named(b, name));
    for (void *at = json_object_iter(given); at; at = json_object_iter_next(given, at))
        RF_TRY(add_named(b, json_string_value(json_object_iter_value(at))));
    return RF_OK;
}

static rf_status skip(const builder *b, const char *name, rf_skip_kind kind, const char *reason)
{
    return rf_dataset_skip(b->o->dataset, name, kind, reason, b->o->err);
}

static rf_status add_found(builder *b, const rf_topic *topic)
{
    if (rf_opener_is_raw(b->o, topic->name))
        return add_field(b, rf_strdup(topic->name), topic, true);
    if (topic->fault)
        return skip(b, topic->name, RF_SKIP_UNSUPPORTED, topic->fault);
    if (rf_topic_is_camera(topic))
        return add_field(b, rf_strdup(topic->name), topic, false);
    if (rf_topic_is(topic, "Log") || rf_topic_is(topic, "ParameterEvent") ||
        rf_topic_is(topic, "WriteSplitEvent"))
        return skip(b, topic->name, RF_SKIP_EXPECTED,
                    "it tells of the software, and not of the robot");
    rf_byte_vec example = {0};
    rf_names paths = {0};
    rf_status status = rf_topic_read(b->o, topic, topic->messages.items, &example);
    if (status == RF_OK)
        status = rf_message_list_paths(&topic->schema, rf_cursor_over(example.items, example.count),
                                       &paths, b->o->err);
    if (rf_is_lasting_fault(status))
        status = skip(b, topic->name, RF_SKIP_UNSUPPORTED, b->o->err->message);
    else if (status == RF_OK && !paths.count)
        status = skip(b, topic->name, RF_SKIP_EXPECTED,
                      "name one of its fields in the layout's columns");
    for (size_t i = 0; status == RF_OK && i < paths.count; i++)
        status = add_field(b, rf_format("%s.%s", topic->name, paths.items[i]), topic, false);
    rf_names_free(&paths);
    rf_free(example.items);
    return status;
}

static rf_status list_fields(builder *b)
{
    if (b->o->described->columns)
        return add_described(b);
    for (size_t i = 0; i < b->first->topics.count; i++)
        RF_TRY(add_found(b, b->first->topics.items[i]));
    for (const char *const *name = b->o->opts->columns; name && *name; name++)
        RF_TRY(add_named(b, *name));
    return RF_OK;
}

static rf_status make_part(const builder *b, const field *f, const rf_bag *bag, json_t *joints,
                           rf_column **out)
{
    const rf_opener *o = b->o;
    rf_topic *topic = rf_bag_topic(bag, f->first->name);
    bool is_whole = strcmp(f->name, f->first->name) == 0;
    if (topic && is_whole && rf_opener_is_raw(o, f->name) && !rf_topic_is(topic, "CompressedImage"))
        return rf_messages_column_create(topic, out, o->err);
    if (!topic || topic->fault)
        return rf_fail(o->err, RF_ERR_UNSUPPORTED, "%s",
                       topic ? topic->fault : "it has no messages");
    const char *path = f->name + strlen(topic->name);
    rf_byte_vec bytes = {0};
    rf_status status = rf_topic_read(o, topic, topic->messages.items, &bytes);
    rf_cursor example = rf_cursor_over(bytes.items, bytes.count);
    if (status == RF_OK)
        status = *path ? RF_DECLINED : rf_camera_column_create(o, topic, example, out);
    if (status == RF_DECLINED)
        status = rf_field_column_create(o, topic, example, path + !!*path, joints, b->joints, out);
    rf_free(bytes.items);
    return status;
}

static void free_parts(const builder *b, field *f)
{
    for (uint64_t e = 0; f->parts && e < b->episodes; e++)
        rf_column_release(f->parts[e]);
    rf_free((void *)f->parts);
    f->parts = NULL;
}

/* Leaves out a field for the last error, unless it was named. */
static rf_status give_up(const builder *b, field *f, const rf_bag *bag, rf_status status)
{
    rf_error *err = b->o->err;
    bool is_empty = status == RF_ABSENT;
    if (is_empty)
        status = rf_fail(err, RF_ERR_UNSUPPORTED, "its first message has no numbers there");
    if (!rf_is_lasting_fault(status) && status != RF_ERR_KEY)
        return status;
    rf_error_prefix(err, "in %s", rf_path_name(bag->path));
    free_parts(b, f);
    json_object_del(b->joints, f->name);
    if (!f->is_named)
        return skip(b, f->name, is_empty && bag == b->first ? RF_SKIP_EXPECTED : RF_SKIP_MISFIT,
                    err->message);
    rf_error_prefix(err, "'%s'", f->name);
    return status;
}

static rf_status make_parts(const builder *b, field *f)
{
    json_t *joints = json_array();
    f->parts = (rf_column **)rf_calloc(b->episodes, sizeof(rf_column *));
    rf_status status = joints && f->parts ? RF_OK : rf_no_memory(b->o->err);
    uint64_t e = 0;
    for (; status == RF_OK && e < b->episodes; e++) {
        if (!b->bags[e].path)
            continue;
        status = make_part(b, f, &b->bags[e], joints, &f->parts[e]);
        if (status == RF_OK && !rf_columns_can_follow(f->parts[e], f->parts[b->first - b->bags]))
            status =
                rf_fail(b->o->err, RF_ERR_UNSUPPORTED, "it has another type or shape than before");
    }
    if (status == RF_OK && json_array_size(joints) &&
        json_object_set(b->joints, f->name, joints) != 0)
        status = rf_no_memory(b->o->err);
    json_decref(joints);
    return status == RF_OK ? RF_OK : give_up(b, f, &b->bags[rf_sub(e, 1)], status);
}

/* The first camera, or else the topic with the most messages. */
static rf_status choose_leader(builder *b)
{
    const rf_topic *best = NULL;
    for (size_t i = 0; i < b->fields.count && !(best && rf_topic_is_camera(best)); i++) {
        const rf_topic *topic = b->fields.items[i].first;
        if (b->fields.items[i].parts &&
            (!best || rf_topic_is_camera(topic) || topic->messages.count > best->messages.count))
            best = topic;
    }
    if (!best)
        return rf_fail(b->o->err, RF_ERR_UNSUPPORTED,
                       "it has no topic with images or numbers that can be read%s%s",
                       *b->o->dataset->warning.message ? "; " : "", b->o->dataset->warning.message);
    b->leader = b->o->described->align ? b->o->described->align : best->name;
    for (uint64_t e = 0; e < b->episodes; e++)
        if (b->bags[e].path && !rf_bag_topic(&b->bags[e], b->leader))
            return refuse_topic(b, &b->bags[e], b->leader);
    return RF_OK;
}

/* Rows wait for every topic's first message, so one that comes late would cost the episode's start.
 */
static rf_status leave_out_if_late(const builder *b, field *f)
{
    for (uint64_t e = 0; f->parts && !f->is_named && e < b->episodes; e++) {
        const rf_bag *bag = &b->bags[e];
        uint64_t delay = !bag->path ? 0
                                    : rf_sub(rf_topic_time(rf_bag_topic(bag, f->first->name), 0),
                                             rf_topic_time(rf_bag_topic(bag, b->leader), 0));
        if (delay > b->max_age)
            return give_up(b, f, bag,
                           rf_fail(b->o->err, RF_ERR_UNSUPPORTED,
                                   "it begins %.1f s after %s; name it to have the rows begin then",
                                   (double)delay / (double)RF_NS_PER_SECOND, b->leader));
    }
    return RF_OK;
}

static rf_status align_episode(builder *b, uint64_t e, rf_topic **topics)
{
    const rf_bag *bag = &b->bags[e];
    rf_dataset *dataset = b->o->dataset;
    size_t count = 0;
    for (size_t i = 0; i < b->fields.count; i++)
        if (b->fields.items[i].parts)
            topics[count++] = rf_bag_topic(bag, b->fields.items[i].first->name);
    uint64_t first = b->rows.times.count;
    RF_TRY(rf_row_times_add(&b->rows, topics, count, rf_bag_topic(bag, b->leader),
                            b->o->described->fps, b->o->err));
    dataset->lengths[e] = b->rows.times.count - first;
    for (size_t i = 0, k = 0; i < b->fields.count; i++) {
        rf_column **parts = b->fields.items[i].parts, *aligned;
        if (!parts)
            continue;
        RF_TRY(rf_align_column(parts[e], topics[k++], &b->rows, first, b->max_age, &aligned,
                               b->o->err));
        rf_column_release(parts[e]);
        parts[e] = aligned;
    }
    return RF_OK;
}

static rf_status align(builder *b)
{
    rf_topic **topics = (rf_topic **)rf_calloc(b->fields.count, sizeof(rf_topic *));
    rf_status status = topics ? RF_OK : rf_no_memory(b->o->err);
    for (uint64_t e = 0; status == RF_OK && e < b->episodes; e++)
        if (b->bags[e].path && (status = align_episode(b, e, topics)) != RF_OK)
            rf_error_name_file(b->o->err, b->bags[e].path);
    rf_free((void *)topics);
    rf_dataset_pack_episodes(b->o->dataset);
    return status;
}

static rf_status take_part(const void *parts, uint64_t e, rf_column **out, rf_error *err)
{
    rf_column *part = ((rf_column *const *)parts)[e];
    *out = part ? rf_column_retain(part) : NULL;
    return RF_OK;
}

static void free_rows(const void *rows)
{
    rf_free((void *)rows);
}

/* Takes over the rows. */
static rf_status add_in_memory(const builder *b, const char *name, rf_dtype dtype, void *rows)
{
    rf_column like, *column;
    rf_column_init(&like, NULL, dtype, &(uint64_t){b->rows.times.count}, 1);
    RF_TRY(rf_memory_column_create(
        &like, (rf_memory_rows){.data = rows, .owner = rows, .release = free_rows}, &column,
        b->o->err));
    rf_status status =
        rf_named_columns_add_like(&b->o->dataset->columns, name, column,
                                  &(rf_named_column){.is_always_kept = true}, b->o->err);
    rf_column_release(column);
    return status;
}

static rf_status add_clock_and_mask(builder *b)
{
    const rf_dataset *dataset = b->o->dataset;
    double *seconds = rf_calloc(b->rows.times.count, sizeof *seconds);
    if (!seconds)
        return rf_no_memory(b->o->err);
    for (uint64_t e = 0; e < b->episodes; e++)
        for (uint64_t first = dataset->starts[e], i = first; i < first + dataset->lengths[e]; i++)
            seconds[i] = (double)(b->rows.times.items[i] - b->rows.times.items[first]) /
                         (double)RF_NS_PER_SECOND;
    RF_TRY(add_in_memory(b, TIME_NAME, RF_FLOAT64, seconds));
    uint8_t *is_fresh = b->rows.is_fresh.items;
    b->rows.is_fresh.items = NULL;
    return add_in_memory(b, FRESH_NAME, RF_BOOL, is_fresh);
}

static rf_status build(builder *b)
{
    RF_TRY(list_fields(b));
    for (size_t i = 0; i < b->fields.count; i++)
        RF_TRY(make_parts(b, &b->fields.items[i]));
    RF_TRY(choose_leader(b));
    for (size_t i = 0; i < b->fields.count; i++)
        RF_TRY(leave_out_if_late(b, &b->fields.items[i]));
    RF_TRY(align(b));
    for (size_t i = 0; i < b->fields.count; i++) {
        const field *f = &b->fields.items[i];
        rf_column *column;
        if (!f->parts || is_own_name(f->name))
            continue;
        RF_TRY(rf_opener_join(b->o, take_part, (const void *)f->parts, &column));
        RF_TRY(rf_opener_add(b->o, f->name, column));
    }
    return add_clock_and_mask(b);
}

rf_status rf_mcap_add_columns(const rf_opener *o, const rf_bag *bags, json_t *joints)
{
    double max_age = o->described->max_age > 0 ? o->described->max_age : USUAL_MAX_AGE;
    builder b = {.o = o,
                 .bags = bags,
                 .first = bags,
                 .episodes = o->dataset->info.episodes,
                 .max_age = (uint64_t)(max_age * (double)RF_NS_PER_SECOND + 0.5),
                 .joints = joints};
    while (!b.first->path)
        b.first++;
    rf_status status = build(&b);
    for (size_t i = 0; i < b.fields.count; i++) {
        free_parts(&b, &b.fields.items[i]);
        rf_free(b.fields.items[i].name);
    }
    rf_free(b.fields.items);
    rf_free(b.rows.times.items);
    rf_free(b.rows.is_fresh.items);
    return status;
}
