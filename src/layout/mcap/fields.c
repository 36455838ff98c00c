/* A field of a topic's messages, as numbers or as text. */
#include <inttypes.h>

#include "base/hash.h"
#include "base/number.h"
#include "config/choices.h"
#include "layout/mcap/mcap.h"

#define MOST_JOINTS 1024

/* The fields that name the joints, in JointState and in JointTrajectory. */
static const char *const name_paths[] = {"name", "joint_names"};

typedef struct field_column {
    rf_topic_column base;
    char *path;
    const char *name_path; /* NULL unless its numbers are matched by name */
    json_t *joints;
} field_column;

static size_t place_of_name(const rf_selection *names, const json_t *joint)
{
    size_t i = 0, length = json_string_length(joint);
    while (i < names->texts.count &&
           !(length && names->texts.items[i].size == length &&
             memcmp(names->texts.items[i].data, json_string_value(joint), length) == 0))
        i++;
    return i;
}

/* A message that leaves its names out has its numbers in the usual order. */
static rf_status make_row(const field_column *c, const rf_selection *found,
                          const rf_selection *names, uint8_t *row, rf_error *err)
{
    const rf_column *column = &c->base.column;
    uint64_t width = column->ndim ? column->shape[0] : 1, size = rf_dtype_size(column->dtype);
    uint64_t expected = names->texts.count ? names->texts.count : width;
    if (found->numbers.count != expected ||
        (found->dtype != column->dtype && column->dtype != RF_FLOAT64))
        return rf_fail(err, RF_ERR_CORRUPT,
                       "a message has %zu numbers there, where %" PRIu64 " of %s were expected",
                       found->numbers.count, expected, rf_dtype_name(column->dtype));
    for (size_t i = 0; i < width; i++) {
        const json_t *joint = json_array_get(c->joints, i);
        size_t from = names->texts.count ? place_of_name(names, joint) : i;
        if (from == found->numbers.count)
            return rf_fail(err, RF_ERR_CORRUPT, "a message lacks the joint '%s'",
                           json_string_value(joint));
        if (rf_dtype_is_float(column->dtype))
            rf_set_number(column->dtype, row, i, found->numbers.items[from].real);
        else
            memcpy(row + i * size, &found->numbers.items[from].integer, size);
    }
    return RF_OK;
}

static rf_status deliver(const rf_decode *work, rf_selection *found, rf_selection *names,
                         rf_error *err)
{
    const field_column *c = (const field_column *)work->unit->column;
    const rf_message_schema *schema = &c->base.topic->schema;
    const uint64_t *id = work->unit->rows.ids;
    rf_cursor message = rf_cursor_over(work->ranges->data, work->ranges->size);
    RF_TRY(rf_message_select(schema, message, c->path, found, err));
    if (c->base.column.is_variable && found->texts.count != 1)
        return rf_fail(err, RF_ERR_CORRUPT, "a message has %zu texts there", found->texts.count);
    if (c->base.column.is_variable)
        return rf_sink_value(work->sink, id, 0,
                             rf_value_of(found->texts.items->data, found->texts.items->size), err);
    if (c->name_path)
        RF_TRY(rf_message_select(schema, message, c->name_path, names, err));
    RF_TRY(make_row(c, found, names, work->scratch, err));
    rf_sink_row(work->sink, id, work->scratch);
    return RF_OK;
}

static rf_status decode(const rf_decode *work, rf_error *err)
{
    rf_selection found = {0}, names = {0};
    rf_status status = deliver(work, &found, &names, err);
    rf_selection_free(&found);
    rf_selection_free(&names);
    return status;
}

static rf_status identify(const rf_column *column, uint64_t row, rf_plan *plan, rf_digest *digest,
                          rf_error *err)
{
    const field_column *c = (const field_column *)column;
    rf_digest_text(digest, c->path);
    for (size_t i = 0; i < json_array_size(c->joints); i++)
        rf_digest_text(digest, json_string_value(json_array_get(c->joints, i)));
    return rf_topic_identify(column, row, plan, digest, err);
}

static void destroy(rf_column *column)
{
    field_column *c = (field_column *)column;
    rf_topic_release(c->base.topic);
    json_decref(c->joints);
    rf_free(c->path);
    rf_free(c);
}

static size_t count_named(const rf_selection *names, const json_t *joints)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(joints); i++)
        count += place_of_name(names, json_array_get(joints, i)) < names->texts.count;
    return count;
}

/* The user's order, or else that of an earlier column of the same joints, so that a command and a
 * state line up; or else the message's own. False if memory ran out. */
static bool order_joints(const rf_opener *o, const rf_selection *names, json_t *known, json_t *out)
{
    bool ok = true;
    for (const char *const *name = o->described->joints; ok && name && *name; name++) {
        json_t *joint = json_string(*name);
        ok = joint && (place_of_name(names, joint) == names->texts.count ||
                       json_array_append(out, joint) == 0);
        json_decref(joint);
    }
    for (void *at = json_object_iter(known); ok && at && !json_array_size(out);
         at = json_object_iter_next(known, at)) {
        json_t *other = json_object_iter_value(at);
        if (json_array_size(other) == names->texts.count &&
            count_named(names, other) == names->texts.count)
            ok = json_array_extend(out, other) == 0;
    }
    for (size_t i = 0, count = json_array_size(out) ? 0 : names->texts.count; ok && i < count; i++)
        ok = json_array_append_new(out, json_stringn((const char *)names->texts.items[i].data,
                                                     names->texts.items[i].size)) == 0;
    return ok;
}

/* Names that are blank or repeated tell no joint from another. */
static bool can_match(const rf_selection *names, size_t numbers)
{
    bool ok = names->is_list && names->texts.count == numbers && numbers <= MOST_JOINTS;
    for (size_t i = 0; ok && i < numbers; i++) {
        rf_bytes own = names->texts.items[i];
        ok = own.size && !memchr(own.data, 0, own.size) &&
             rf_is_utf8(rf_cursor_over(own.data, own.size));
        for (size_t k = 0; ok && k < i; k++)
            ok = names->texts.items[k].size != own.size ||
                 memcmp(names->texts.items[k].data, own.data, own.size) != 0;
    }
    return ok;
}

static rf_status find_joints(const rf_opener *o, field_column *c, const rf_topic *topic,
                             rf_cursor example, size_t numbers, json_t *known)
{
    rf_status status = RF_OK;
    for (size_t i = 0; status == RF_OK && !c->name_path && i < RF_COUNT_OF(name_paths); i++) {
        rf_selection names = {0};
        status = rf_message_select(&topic->schema, example, name_paths[i], &names, o->err);
        bool has_order = json_array_size(c->joints);
        if (status == RF_OK && (has_order ? names.is_found : can_match(&names, numbers))) {
            c->name_path = name_paths[i];
            if (!has_order && !order_joints(o, &names, known, c->joints))
                status = rf_no_memory(o->err);
        }
        rf_selection_free(&names);
        status = status == RF_ERR_UNSUPPORTED ? RF_OK : status;
    }
    return status;
}

static rf_status refuse_path(const rf_opener *o, const rf_topic *topic, rf_cursor example,
                             const char *path)
{
    rf_names paths = {0};
    rf_choices choices = {.given = path};
    rf_status status = rf_message_list_paths(&topic->schema, example, &paths, o->err);
    for (size_t i = 0; i < paths.count; i++)
        rf_choices_add(&choices, paths.items[i]);
    rf_names_free(&paths);
    return status == RF_OK ? rf_choices_refuse(&choices, RF_ERR_KEY, "field", o->err) : status;
}

static rf_status shape_column(const rf_opener *o, field_column *c, rf_topic *topic,
                              rf_cursor example, rf_selection *found, json_t *known)
{
    static const rf_column_ops ops = {.locate = rf_topic_locate,
                                      .decode = decode,
                                      .describe = rf_topic_describe,
                                      .destroy = destroy,
                                      .identify = identify};
    RF_TRY(rf_message_select(&topic->schema, example, c->path, found, o->err));
    if (!found->is_found)
        return refuse_path(o, topic, example, c->path);
    uint64_t width = found->numbers.count;
    if (!width && (found->texts.count != 1 || found->is_list))
        return RF_ABSENT;
    if (width && found->is_list)
        RF_TRY(find_joints(o, c, topic, example, width, known));
    width = c->name_path ? json_array_size(c->joints) : width;
    rf_topic_column_init(&c->base, &ops, topic, width ? found->dtype : RF_STRING, &width,
                         width > 1 || found->is_list);
    for (size_t i = 0; i < json_array_size(c->joints); i++) {
        const char *joint = json_string_value(json_array_get(c->joints, i));
        c->base.column.joint_set += rf_hash_text(0, joint);
        c->base.column.joint_order = rf_hash_text(c->base.column.joint_order, joint);
    }
    return RF_OK;
}

rf_status rf_field_column_create(const rf_opener *o, rf_topic *topic, rf_cursor example,
                                 const char *path, json_t *joints, json_t *known, rf_column **out)
{
    field_column *c = rf_calloc(1, sizeof *c);
    if (!c)
        return rf_no_memory(o->err);
    c->joints = json_incref(joints);
    c->path = rf_strdup(path);
    rf_selection found = {0};
    rf_status status =
        c->path ? shape_column(o, c, topic, example, &found, known) : rf_no_memory(o->err);
    rf_selection_free(&found);
    if (status == RF_OK)
        *out = &c->base.column;
    else
        destroy(&c->base.column);
    return status;
}
