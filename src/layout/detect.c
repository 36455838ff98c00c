/* From a source to the format or the layout that reads it. Each step gives RF_DECLINED to have the
 * next one tried. */
#include <errno.h>

#include "layout/layout.h"

#define HEAD_BYTES 16

#define RETURN_UNLESS_DECLINED(call)                                                               \
    do {                                                                                           \
        rf_status taken = (call);                                                                  \
        if (taken != RF_DECLINED)                                                                  \
            return taken;                                                                          \
    } while (0)

rf_status rf_opener_enter(const rf_opener *o, rf_source *inner)
{
    if (!inner)
        return rf_no_memory(o->err);
    rf_source_release(o->dataset->source);
    o->dataset->source = inner;
    o->dataset->info.path = inner->path;
    rf_opener inside = *o;
    inside.may_enter = o->may_enter && !o->described->tree;
    return rf_opener_detect(&inside);
}

static rf_status parse_description(void *description, rf_cursor text, rf_error *err)
{
    return rf_description_parse((const char *)text.at, text.left, description, err);
}

static rf_status open_folder(const rf_opener *o)
{
    if (o->member) { /* it was only named like an archive */
        const rf_source *folder = o->dataset->source;
        rf_opener inside = *o;
        inside.member = NULL;
        return rf_opener_enter(&inside, rf_source_create(folder, "%s/%s", folder->path, o->member));
    }
    if (o->may_enter && !o->described->tree && !o->opts->layout &&
        rf_names_have(o->entries, RF_DESCRIPTION_FILE))
        if (rf_opener_read_file(o, RF_DESCRIPTION_FILE, parse_description, o->described) < 0)
            return o->err->status;
    if (o->pattern)
        return rf_opener_open_matches(o, o->pattern);
    if (o->may_enter && o->described->files)
        return rf_opener_open_matches(o, o->described->files);

    const rf_container_format *format;
    for (size_t i = 0; (format = rf_format_at(i)); i++)
        if (format->marker && rf_names_have(o->entries, format->marker))
            RETURN_UNLESS_DECLINED(rf_opener_open_as(o, format, true));
    for (size_t i = 0; rf_layout_at(i); i++)
        if (rf_layout_at(i)->from_folder)
            RETURN_UNLESS_DECLINED(rf_layout_at(i)->from_folder(o));
    for (size_t i = 0; (format = rf_format_at(i)); i++)
        if (format->may_be_folder)
            RETURN_UNLESS_DECLINED(rf_opener_open_as(o, format, true));
    return rf_opener_open_contents(o);
}

static rf_status open_listed(rf_opener o)
{
    rf_names entries;
    RF_TRY(rf_folder_list(o.plan->index->io, o.dataset->source, &entries, o.err));
    o.entries = &entries;
    rf_status status = open_folder(&o);
    rf_names_free(&entries);
    return status;
}

typedef struct sniffing {
    const rf_opener *o;
    uint8_t head[HEAD_BYTES];
    size_t size;
} sniffing;

static rf_status sniff(void *user, size_t step, rf_error *err)
{
    sniffing *s = user;
    rf_index_reader *index = s->o->plan->index;
    const rf_source *source = s->o->dataset->source;
    rf_cursor head;
    RF_TRY(rf_index_probe(index, source, err));
    RF_TRY(rf_index_refuse_placeholder(index, source, err));
    RF_TRY(rf_index_get(index, source, 0, rf_min(source->size, HEAD_BYTES), &head, err));
    for (s->size = 0; head.left;)
        s->head[s->size++] = rf_take_u8(&head);
    return RF_OK;
}

static rf_status refuse_file(rf_error *err)
{
    rf_text nouns = {0};
    for (size_t i = 0; rf_format_at(i); i++)
        if (rf_format_at(i)->noun)
            rf_text_add(&nouns, "%s, ", rf_format_at(i)->noun);
    for (size_t i = 0; rf_layout_at(i); i++)
        if (rf_layout_at(i)->noun)
            rf_text_add(&nouns, "%s, ", rf_layout_at(i)->noun);
    return rf_fail(err, RF_ERR_FORMAT, "not %sor anything else that reelfeed reads", nouns.chars);
}

static rf_status open_file(const rf_opener *o)
{
    sniffing s = {.o = o};
    o->dataset->source->watch.is_off = true; /* until it is known what in it may change */
    rf_status status = rf_index_run(o->plan->index, sniff, &s, 1, o->err);
    o->dataset->source->watch.is_off = false;
    RF_TRY(status);

    rf_cursor head = rf_cursor_over(s.head, s.size);
    const rf_layout *layout;
    const rf_container_format *format;
    /* Only an archive can have a member. */
    for (size_t i = 0; !o->member && (format = rf_format_at(i)); i++)
        if (format->has_signature && format->has_signature(head))
            RETURN_UNLESS_DECLINED(rf_opener_open_as(o, format, false));
    for (size_t i = 0; (layout = rf_layout_at(i)); i++)
        if (layout->from_file)
            RETURN_UNLESS_DECLINED(layout->from_file(o, head));
    for (size_t i = 0; (format = rf_format_at(i)); i++)
        if (format->noun && !format->has_signature)
            RETURN_UNLESS_DECLINED(rf_opener_open_as(o, format, false));
    return refuse_file(o->err);
}

/* For a remote path that is no file. RF_DECLINED, with the listing's status, if it is no folder
 * either, as far as can be told. */
static rf_status open_remote_folder(const rf_opener *o, rf_status *listing)
{
    *listing = rf_folder_check(o->plan->index->io, o->dataset->source, o->err);
    if (*listing == RF_OK)
        return open_listed(*o);
    return *listing == RF_ERR_NOMEM ? *listing : RF_DECLINED;
}

static rf_status open_named_folder(const rf_opener *o, const rf_container_format *format)
{
    rf_status listing;
    RETURN_UNLESS_DECLINED(open_remote_folder(o, &listing));
    if (listing == RF_ERR_UNSUPPORTED)
        return rf_opener_open_as(o, format, true);
    return listing == RF_ABSENT ? rf_fail_errno(o->err, ENOENT, o->dataset->source->path) : listing;
}

/* A server is asked for a file first, since one that gives files may well refuse listings. */
static rf_status open_remote(const rf_opener *o)
{
    rf_source *source = o->dataset->source;
    const rf_container_format *format;
    for (size_t i = 0; (format = rf_format_at(i)); i++)
        if (format->is_always_folder && rf_format_has_suffix(format, source->path))
            return open_named_folder(o, format);

    rf_status as_file = rf_opener_probe(o, source), listing;
    if (as_file == RF_OK && source->size)
        return open_file(o);
    if (as_file == RF_ERR_IO || as_file == RF_ERR_NOMEM)
        return as_file;
    rf_error first = as_file == RF_OK ? (rf_error){0} : *o->err;
    RETURN_UNLESS_DECLINED(open_remote_folder(o, &listing));
    if (as_file == RF_OK) /* it is empty, and not a bucket's mark for a folder */
        return open_file(o);
    if (as_file == RF_ERR_NOT_FOUND && listing == RF_ERR_IO)
        return listing;
    if (as_file == RF_ERR_NOT_FOUND && listing == RF_ABSENT)
        return rf_fail_errno(o->err, ENOENT, source->path);

    bool is_unlisted = listing == RF_ERR_UNSUPPORTED || listing == RF_ERR_DENIED;
    for (size_t i = 0; is_unlisted && rf_layout_at(i); i++)
        if (rf_layout_at(i)->from_unlisted)
            RETURN_UNLESS_DECLINED(rf_layout_at(i)->from_unlisted(o));
    if (as_file == RF_ERR_NOT_FOUND && listing == RF_ERR_UNSUPPORTED)
        rf_error_append(&first, ", and the server gives no index of such a folder");
    return rf_error_copy(o->err, &first);
}

rf_status rf_opener_detect(const rf_opener *outer)
{
    rf_opener o = *outer;
    o.entries = &(const rf_names){0};
    if (rf_source_is_remote(o.dataset->source) && !o.dataset->source->archive)
        return open_remote(&o);
    return rf_folder_check(NULL, o.dataset->source, o.err) == RF_OK ? open_listed(o)
                                                                    : open_file(&o);
}
