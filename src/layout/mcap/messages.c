/* What the columns of a topic's messages share. */
#include "io/identity.h"
#include "layout/mcap/mcap.h"

void rf_topic_column_init(rf_topic_column *c, const rf_column_ops *ops, rf_topic *topic,
                          rf_dtype dtype, const uint64_t *shape, uint32_t ndim)
{
    uint64_t whole[RF_MAX_RANK] = {topic->messages.count};
    for (uint32_t d = 0; d < ndim; d++)
        whole[d + 1] = shape[d];
    rf_column_init(&c->column, ops, dtype, whole, ndim + 1);
    c->column.unit_bytes = rf_add(2 * topic->read_bytes, c->column.row_bytes);
    c->column.is_costly = topic->messages.items[0].chunk != RF_MCAP_IN_FILE;
    c->topic = topic;
    rf_ref(&topic->refs);
}

rf_status rf_topic_find_data(const rf_topic *topic, const rf_mcap_message *message, rf_plan *plan,
                             rf_range *out, rf_error *err)
{
    const rf_source *source = topic->files->items[message->file].source;
    rf_status status = rf_mcap_find_data(plan, source, topic->files->items[message->file].chunks,
                                         message, out, err);
    plan->needs_pins |= out->is_pinned;
    if (status < 0)
        rf_error_name_file(err, source->path);
    return status;
}

static rf_status add_unit(const rf_topic_column *c, rf_rows row, rf_plan *plan, rf_error *err)
{
    rf_range range;
    RF_TRY(
        rf_topic_find_data(c->topic, &c->topic->messages.items[rf_row(row, 0)], plan, &range, err));
    RF_TRY(rf_plan_range(plan, range, err));
    rf_unit unit = {.column = &c->column,
                    .rows = row,
                    .scratch_bytes = c->column.row_bytes + c->more_scratch,
                    .value_bytes = c->column.is_variable ? range.size : 0};
    return rf_plan_unit(plan, unit, err);
}

rf_status rf_topic_locate(const rf_column *column, rf_rows rows, rf_plan *plan, rf_error *err)
{
    bool missed = false;
    for (size_t i = 0; i < rows.count && !plan->index->wanted; i++) {
        plan->blame = &rows.ids[i];
        RF_TRY(rf_note_miss(
            add_unit((const rf_topic_column *)column, rf_rows_between(rows, i, i + 1), plan, err),
            &missed));
    }
    return missed || plan->index->wanted ? RF_AGAIN : RF_OK;
}

/* A row's number counts the messages of all the bag's files. */
rf_status rf_topic_identify(const rf_column *column, uint64_t row, rf_plan *plan, rf_digest *digest,
                            rf_error *err)
{
    const rf_topic *topic = ((const rf_topic_column *)column)->topic;
    bool missed = false;
    rf_digest_text(digest, topic->name);
    rf_digest_number(digest, topic->by_publish_time);
    for (size_t i = 0; i < topic->files->count; i++)
        RF_TRY(rf_note_miss(
            rf_source_identify(plan->index, topic->files->items[i].source, digest, err), &missed));
    return missed ? RF_AGAIN : RF_OK;
}

void rf_topic_describe(const rf_column *column, rf_text *text)
{
    const rf_topic *topic = ((const rf_topic_column *)column)->topic;
    bool is_compressed = topic->messages.items[0].chunk != RF_MCAP_IN_FILE;
    rf_text_add(text, "messages%s", is_compressed ? " in compressed chunks" : "");
}

void rf_topic_column_destroy(rf_column *column)
{
    rf_topic_release(((rf_topic_column *)column)->topic);
    rf_free(column);
}

static rf_status give_message(const rf_decode *work, rf_error *err)
{
    return rf_sink_value(work->sink, work->unit->rows.ids, 0,
                         rf_value_of(work->ranges->data, work->ranges->size), err);
}

rf_status rf_messages_column_create(rf_topic *topic, rf_column **out, rf_error *err)
{
    /* It has no identity, which would be that of the files in its messages. */
    static const rf_column_ops ops = {.locate = rf_topic_locate,
                                      .decode = give_message,
                                      .describe = rf_topic_describe,
                                      .destroy = rf_topic_column_destroy};
    rf_topic_column *c = rf_calloc(1, sizeof *c);
    if (!c)
        return rf_no_memory(err);
    rf_topic_column_init(c, &ops, topic, RF_BYTES, NULL, 0);
    *out = &c->column;
    return RF_OK;
}

typedef struct reading {
    rf_plan *plan;
    const rf_topic *topic;
    const rf_mcap_message *message;
    rf_byte_vec *out;
} reading;

static rf_status copy_data(void *user, size_t step, rf_error *err)
{
    const reading *r = user;
    rf_range range;
    RF_TRY(rf_topic_find_data(r->topic, r->message, r->plan, &range, err));
    rf_cursor data = rf_cursor_over(range.data, range.size);
    if (rf_range_is_read(&range))
        RF_TRY(rf_index_get(r->plan->index, range.source, range.offset, range.size, &data, err));
    return RF_VEC_APPEND(*r->out, data.at, data.left) ? RF_OK : rf_no_memory(err);
}

rf_status rf_topic_read(const rf_opener *o, const rf_topic *topic, const rf_mcap_message *message,
                        rf_byte_vec *out)
{
    return rf_index_run(o->plan->index, copy_data, &(reading){o->plan, topic, message, out}, 1,
                        o->err);
}
