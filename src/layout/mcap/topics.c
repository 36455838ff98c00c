/* From the indexes of a bag's files to its topics. Channels' ids hold only within a file. */
#include <stdlib.h>

#include "base/sort.h"
#include "layout/mcap/mcap.h"

#define MOST_TOPICS 4096

static void release_files(rf_bag_files *files)
{
    if (!files || !rf_unref(&files->refs))
        return;
    for (size_t i = 0; i < files->count; i++) {
        rf_source_release(files->items[i].source);
        rf_free(files->items[i].chunks);
    }
    rf_free(files);
}

void rf_topic_release(rf_topic *topic)
{
    if (!topic || !rf_unref(&topic->refs))
        return;
    release_files(topic->files);
    rf_message_schema_free(&topic->schema);
    rf_free(topic->name);
    rf_free(topic->type);
    rf_free(topic->fault);
    rf_free(topic->messages.items);
    rf_free(topic->gops.items);
    rf_free(topic);
}

void rf_bag_free(rf_bag *bag)
{
    for (size_t i = 0; i < bag->topics.count; i++)
        rf_topic_release(bag->topics.items[i]);
    rf_free((void *)bag->topics.items);
}

rf_topic *rf_bag_topic(const rf_bag *bag, const char *name)
{
    for (size_t i = 0; i < bag->topics.count; i++)
        if (strcmp(bag->topics.items[i]->name, name) == 0)
            return bag->topics.items[i];
    return NULL;
}

typedef struct reader {
    const rf_opener *o;
    rf_bag *bag;
    rf_bag_files *files;
    RF_VEC(rf_mcap_channel) channels; /* the first of each topic */
    uint16_t *places;                 /* by a file's ids: its topic's, counted from 1 */
} reader;

static bool are_equal(rf_cursor a, rf_cursor b)
{
    return a.left == b.left && (!a.left || memcmp(a.at, b.at, a.left) == 0);
}

/* One topic that cannot be read must not keep the others from it. */
static rf_status note_fault(rf_topic *topic, rf_status status, rf_error *err)
{
    if (!rf_is_lasting_fault(status))
        return status;
    if (!topic->fault && !(topic->fault = rf_strdup(err->message)))
        return rf_no_memory(err);
    return RF_OK;
}

static rf_status add_topic(reader *r, const rf_mcap_channel *channel)
{
    rf_error *err = r->o->err;
    if (r->channels.count == MOST_TOPICS)
        return rf_fail(err, RF_ERR_UNSUPPORTED, "it has over 4,096 topics");
    rf_topic *topic = rf_calloc(1, sizeof *topic);
    if (!topic || !RF_VEC_APPEND(r->bag->topics, (void *)&topic, 1)) {
        rf_free(topic);
        return rf_no_memory(err);
    }
    *topic = (rf_topic){.refs = 1,
                        .files = r->files,
                        .name = rf_text_of(channel->topic),
                        .type = rf_text_of(channel->schema_name),
                        .by_publish_time = r->o->described->clock == RF_PUBLISH_TIME};
    rf_ref(&r->files->refs);
    if (!topic->name || !topic->type || !RF_VEC_APPEND(r->channels, channel, 1))
        return rf_no_memory(err);
    return note_fault(topic,
                      rf_message_schema_parse(channel->encoding, channel->schema_encoding,
                                              channel->schema_name, channel->schema, &topic->schema,
                                              err),
                      err);
}

static rf_status add_channel(reader *r, rf_cursor definitions, rf_cursor body)
{
    rf_error *err = r->o->err;
    rf_mcap_channel own;
    if (!rf_mcap_read_channel(definitions, body, &own) || !rf_is_utf8(own.topic) ||
        !rf_is_utf8(own.schema_name))
        return rf_fail(err, RF_ERR_CORRUPT, "a channel is damaged, or its schema is missing");
    size_t i = 0;
    while (i < r->channels.count && !are_equal(r->channels.items[i].topic, own.topic))
        i++;
    r->places[own.id] = (uint16_t)(i + 1);
    if (i == r->channels.count)
        return add_topic(r, &own);
    const rf_mcap_channel *first = &r->channels.items[i];
    if (are_equal(first->schema, own.schema) && are_equal(first->schema_name, own.schema_name) &&
        are_equal(first->encoding, own.encoding))
        return RF_OK;
    return note_fault(r->bag->topics.items[i],
                      rf_fail(err, RF_ERR_UNSUPPORTED, "its messages have several schemas"), err);
}

static rf_status add_file(reader *r, const rf_indexed_file *file)
{
    rf_error *err = r->o->err;
    rf_mcap_index index;
    RF_TRY(rf_mcap_index_parse(rf_cursor_over(file->index.items, file->index.count), &index, err));
    size_t number = r->files->count++, chunk_bytes = index.counts.chunks * sizeof *index.chunks;
    r->files->items[number].source = rf_source_retain(file->source);
    if (!(r->files->items[number].chunks = rf_malloc(chunk_bytes)))
        return rf_no_memory(err);
    memcpy(r->files->items[number].chunks, index.chunks, chunk_bytes);
    if (index.counts.is_cut)
        rf_dataset_note(r->o->dataset, "%s is cut off, and is read as far as it goes",
                        rf_path_name(file->source->path));
    memset(r->places, 0, (UINT16_MAX + 1) * sizeof *r->places);
    for (rf_cursor rest = index.definitions, body;
         rf_mcap_next_record(&rest, RF_MCAP_CHANNEL, &body);)
        RF_TRY(add_channel(r, index.definitions, body));
    for (uint64_t i = 0; i < index.counts.messages; i++) {
        rf_mcap_message m = index.messages[i];
        if (!r->places[m.channel])
            return rf_fail(err, RF_ERR_CORRUPT, "a message's channel is not defined");
        rf_topic *topic = r->bag->topics.items[r->places[m.channel] - 1];
        const rf_mcap_chunk *chunk = m.chunk == RF_MCAP_IN_FILE ? NULL : &index.chunks[m.chunk];
        topic->read_bytes =
            rf_max(topic->read_bytes, chunk ? (uint64_t)chunk->size + chunk->stored_size : m.size);
        m.file = (uint32_t)number;
        if (!RF_VEC_APPEND(topic->messages, &m, 1))
            return rf_no_memory(err);
    }
    return RF_OK;
}

static int compare(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static uint64_t place_in_file(const rf_topic *topic, const rf_mcap_message *m)
{
    return m->chunk == RF_MCAP_IN_FILE ? m->offset
                                       : topic->files->items[m->file].chunks[m->chunk].offset;
}

/* Of those with one time, the last that was written is the latest. */
static int by_time(const void *first, const void *second, const void *user)
{
    const rf_mcap_message *a = first, *b = second;
    const rf_topic *topic = user;
    int order = topic->by_publish_time ? compare(a->publish_time, b->publish_time)
                                       : compare(a->log_time, b->log_time);
    order = order ? order : compare(a->file, b->file);
    order = order ? order : compare(place_in_file(topic, a), place_in_file(topic, b));
    return order ? order : compare(a->offset, b->offset);
}

static int by_name(const void *a, const void *b)
{
    return rf_natural_compare((*(rf_topic *const *)a)->name, (*(rf_topic *const *)b)->name);
}

static rf_status order_topics(rf_bag *bag, rf_error *err)
{
    size_t kept = 0;
    for (size_t i = 0; i < bag->topics.count; i++) {
        if (bag->topics.items[i]->messages.count)
            bag->topics.items[kept++] = bag->topics.items[i];
        else
            rf_topic_release(bag->topics.items[i]);
    }
    if ((bag->topics.count = kept))
        qsort((void *)bag->topics.items, kept, sizeof(rf_topic *), by_name);
    for (size_t i = 0; i < kept; i++) {
        rf_topic *topic = bag->topics.items[i];
        rf_sort(topic->messages.items, topic->messages.count, sizeof(rf_mcap_message), by_time,
                topic);
        if (rf_topic_is(topic, "CompressedVideo"))
            RF_TRY(note_fault(topic, rf_topic_find_gops(topic, err), err));
    }
    return RF_OK;
}

rf_status rf_bag_read(const rf_opener *o, const rf_indexed_file *files, size_t count, rf_bag *out)
{
    reader r = {.o = o, .bag = out, .places = rf_calloc(UINT16_MAX + 1, sizeof *r.places)};
    if ((r.files = rf_calloc(1, sizeof *r.files + count * sizeof *r.files->items)))
        r.files->refs = 1;
    out->path = files->source->path;
    rf_status status = r.files && r.places ? RF_OK : rf_no_memory(o->err);
    for (size_t i = 0; status == RF_OK && i < count; i++)
        if ((status = add_file(&r, &files[i])) != RF_OK)
            rf_error_name_file(o->err, files[i].source->path);
    release_files(r.files);
    rf_free(r.channels.items);
    rf_free(r.places);
    return status == RF_OK ? order_topics(out, o->err) : status;
}
