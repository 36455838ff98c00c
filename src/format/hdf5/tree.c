/* Builds the file's tree, a level at a time, so that siblings wait for their bytes together. */
#include <stdlib.h>

#include "format/hdf5/structures.h"

void rf_h5_close(rf_h5_file *file)
{
    if (!file)
        return;
    for (size_t i = 0; i < file->nodes.count; i++) {
        rf_h5_node *node = &file->nodes.items[i];
        rf_free(node->path);
        rf_free(node->problem);
        rf_free(node->target);
        rf_free(node->target_file);
        rf_column_release(node->array.column);
        rf_h5_virtual_free(node->array.unresolved);
    }
    for (size_t i = 0; i < file->homes.count; i++)
        rf_source_release(file->homes.items[i].h5.source);
    rf_free(file->nodes.items);
    rf_free(file->homes.items);
    rf_free(file);
}

static int by_name(const void *a, const void *b)
{
    return rf_natural_compare(((const rf_h5_node *)a)->name, ((const rf_h5_node *)b)->name);
}

const rf_h5_node *rf_h5_find(const rf_h5_file *file, const rf_h5_node *from, const char *path)
{
    char name[RF_MAX_PATH + 1];
    const rf_h5_node *node =
        *path == '/' ? &file->nodes.items[file->homes.items[from->home].root] : from;
    const rf_h5_node key = {.name = name};
    for (size_t length; node && *(path += strspn(path, "/")); path += length) {
        length = strcspn(path, "/");
        if (length >= sizeof name)
            return NULL;
        memcpy(name, path, length);
        name[length] = '\0';
        if (strcmp(name, ".") != 0)
            node = bsearch(&key, file->nodes.items + node->first_child, node->child_count,
                           sizeof key, by_name);
    }
    return node;
}

static rf_h5_reader reader_for(const rf_h5_walk *w, size_t at)
{
    return (rf_h5_reader){&w->file->homes.items[w->file->nodes.items[at].home].h5, w->index,
                          w->err};
}

/* `out` is NULL if the filter leaves it out. */
static rf_status add_child(rf_h5_walk *w, size_t parent, rf_cursor name, bool is_filtered,
                           rf_h5_node **out)
{
    rf_h5_file *file = w->file;
    const rf_h5_reader r = reader_for(w, parent);
    rf_h5_node above = file->nodes.items[parent];
    char path[RF_MAX_PATH + 1];
    size_t start = strlen(above.path) + (*above.path != '\0');
    if (start + name.left >= sizeof path)
        return rf_h5_unsupported(&r, "a path of over %d bytes", RF_MAX_PATH);
    stpcpy(stpcpy(path, above.path), "/");
    memcpy(path + start, name.at, name.left);
    path[start + name.left] = '\0';
    *out = NULL;
    if (is_filtered && !above.is_hidden && !rf_path_passes(w->filter, path)) {
        file->is_partial = true;
        return RF_OK;
    }
    /* Links let a small file describe an enormous tree. */
    if (file->nodes.count >= rf_min(RF_MAX_OBJECTS, w->most_nodes))
        return rf_h5_unsupported(&r, "a tree of over %zu objects", file->nodes.count);
    if (!(*out = RF_VEC_PUSH(file->nodes)))
        return rf_no_memory(w->err);
    **out = (rf_h5_node){.path = rf_strdup(path),
                         .home = above.home,
                         .is_hidden = above.is_hidden,
                         .address = RF_H5_NOWHERE,
                         .parent = (uint32_t)parent};
    if (!(*out)->path)
        return rf_no_memory(w->err);
    (*out)->name = (*out)->path + start;
    return RF_OK;
}

static rf_status add_link(rf_h5_walk *w, size_t parent, const rf_h5_link *link)
{
    rf_h5_node *node;
    RF_TRY(add_child(w, parent, link->name, true, &node));
    if (!node)
        return RF_OK;
    node->address = link->address;
    if (link->soft &&
        !(node->target = rf_strndup((const char *)link->target.at, link->target.left)))
        return rf_no_memory(w->err);
    if (link->target_file.at && !(node->target_file = rf_strndup((const char *)link->target_file.at,
                                                                 link->target_file.left)))
        return rf_no_memory(w->err);
    if (!link->soft && link->address == RF_H5_NOWHERE &&
        !(node->problem = rf_strdup("it is a link of a kind that is not supported")))
        return rf_no_memory(w->err);
    return RF_OK;
}

/* The nodes from `first` on are its children. */
static void end_group(rf_h5_file *file, size_t at, size_t first)
{
    rf_h5_node *node = &file->nodes.items[at];
    node->kind = RF_H5_GROUP;
    node->first_child = (uint32_t)first;
    node->child_count = (uint32_t)(file->nodes.count - first);
    qsort(file->nodes.items + first, node->child_count, sizeof *node, by_name);
}

static rf_status read_group(rf_h5_walk *w, size_t at, rf_h5_messages *messages)
{
    const rf_h5_reader r = reader_for(w, at);
    const rf_h5_node *nodes = w->file->nodes.items;
    unsigned depth = 0;
    for (size_t above = at; nodes[above].parent != above; depth++) {
        above = nodes[above].parent;
        if (nodes[above].address == nodes[at].address && nodes[above].home == nodes[at].home)
            return RF_OK; /* a link back up: its contents are already in the tree */
    }
    if (depth > RF_MAX_NESTING)
        return rf_h5_unsupported(&r, "groups nested over %d deep", RF_MAX_NESTING);
    rf_h5_links links = {0};
    size_t first = w->file->nodes.count;
    rf_status status = rf_h5_read_links(&r, messages, &links);
    for (size_t i = 0; status == RF_OK && i < links.count; i++)
        status = add_link(w, at, &links.items[i]);
    rf_free(links.items);
    RF_TRY(status);
    end_group(w->file, at, first);
    return RF_OK;
}

static void take_member(rf_h5_node *node, rf_h5_member *member)
{
    node->kind = RF_H5_ARRAY;
    node->array = member->array;
    node->problem = member->problem;
    *member = (rf_h5_member){.name = member->name};
}

static rf_status read_array(rf_h5_walk *w, size_t at, const rf_h5_messages *messages)
{
    const rf_h5_reader r = reader_for(w, at);
    rf_h5_members members = {0};
    size_t first = w->file->nodes.count;
    rf_status status = rf_h5_parse_array(&r, messages, &members);
    for (size_t i = 0; status == RF_OK && i < members.count; i++) {
        const char *name = members.items[i].name;
        rf_h5_node *node = &w->file->nodes.items[at];
        if (*name)
            status = add_child(w, at, rf_cursor_over(name, strlen(name)), false, &node);
        if (status == RF_OK && node)
            take_member(node, &members.items[i]);
    }
    rf_h5_members_free(&members);
    if (status == RF_OK && w->file->nodes.count > first)
        end_group(w->file, at, first);
    return status;
}

static rf_status read_node(void *user, size_t step, rf_error *err)
{
    rf_h5_walk *w = user;
    size_t at = w->level.items[step];
    const rf_h5_reader r = reader_for(w, at);
    rf_h5_messages messages = {0};
    rf_status status = rf_h5_read_object(&r, w->file->nodes.items[at].address, &messages);
    if (status == RF_OK && rf_h5_find_message(&messages, RF_H5_MSG_LAYOUT))
        status = read_array(w, at, &messages);
    else if (status == RF_OK && (rf_h5_find_message(&messages, RF_H5_MSG_SYMBOL_TABLE) ||
                                 rf_h5_find_message(&messages, RF_H5_MSG_LINK_INFO)))
        status = read_group(w, at, &messages);
    else if (status == RF_OK && (!at || rf_h5_find_message(&messages, RF_H5_MSG_DATASPACE)))
        status = rf_h5_damaged(&r, "its header");
    rf_free(messages.items);
    if (status < 0)
        rf_error_prefix(err, "'/%s'", w->file->nodes.items[at].path);
    if (status < 0 && w->file->nodes.items[at].home)
        rf_error_name_file(err, r.h5->source->path);
    return status;
}

typedef struct beginning {
    rf_index_reader *index;
    rf_h5 *h5;
    uint64_t root;
} beginning;

static rf_status read_superblock(void *user, size_t step, rf_error *err)
{
    beginning *b = user;
    return rf_h5_read_superblock(b->h5, b->index, &b->root, err);
}

rf_status rf_h5_add_home(rf_h5_walk *w, rf_source *source)
{
    rf_h5_file *file = w->file;
    rf_h5_home *home = source ? RF_VEC_PUSH(file->homes) : NULL;
    if (!home) {
        rf_source_release(source);
        return rf_no_memory(w->err);
    }
    *home = (rf_h5_home){.h5 = {.source = source, .id = rf_unique_id()}, .root = SIZE_MAX};
    beginning b = {.index = w->index, .h5 = &home->h5};
    RF_TRY(rf_index_run(w->index, read_superblock, &b, 1, w->err));
    w->most_nodes = rf_add(w->most_nodes, rf_h5_most_nodes(&home->h5));
    size_t at = file->nodes.count;
    rf_h5_node *root = RF_VEC_PUSH(file->nodes);
    if (!root)
        return rf_no_memory(w->err);
    *root = (rf_h5_node){.path = rf_strdup(""),
                         .name = "",
                         .home = (uint32_t)file->homes.count - 1,
                         .is_hidden = at > 0,
                         .address = b.root,
                         .parent = (uint32_t)(home->root = at)};
    return root->path && RF_VEC_APPEND(w->level, &at, 1) ? RF_OK : rf_no_memory(w->err);
}

static rf_status read_tree(rf_h5_walk *w, rf_source *source)
{
    rf_h5_file *file = w->file;
    RF_TRY(rf_h5_add_home(w, rf_source_retain(source)));
    for (unsigned link_depth = 0; w->level.count;) {
        size_t known = file->nodes.count;
        RF_TRY(rf_index_run(w->index, read_node, w, w->level.count, w->err));
        w->level.count = 0;
        for (size_t i = known; i < file->nodes.count; i++)
            if (file->nodes.items[i].address != RF_H5_NOWHERE && !RF_VEC_APPEND(w->level, &i, 1))
                return rf_no_memory(w->err);
        if (!w->level.count && link_depth++ < RF_MAX_NESTING)
            RF_TRY(rf_h5_follow_links(w));
    }
    return rf_h5_finish_links(w);
}

rf_status rf_h5_open(rf_index_reader *index, rf_source *source, rf_path_filter filter,
                     rf_h5_file **out, rf_error *err)
{
    rf_h5_file *file = rf_calloc(1, sizeof *file);
    if (!file)
        return rf_no_memory(err);
    rf_error own = {0}; /* unsupported features are kept as text, so there must be one */
    rf_h5_walk w = {.file = file, .index = index, .filter = filter, .err = &own};
    rf_status status = read_tree(&w, source);
    rf_free(w.level.items);
    if (status == RF_OK && file->is_partial &&
        w.has_lost_link) { /* it may lead to what was left out */
        rf_h5_close(file);
        return rf_h5_open(index, source, (rf_path_filter){0}, out, err);
    }
    if (status != RF_OK) {
        if (source->is_unfinished && (status == RF_ERR_CORRUPT || status == RF_ERR_TRUNCATED))
            rf_error_append(&own, "; its writer has not closed it, and may not have flushed it");
        rf_h5_close(file);
        rf_error_copy(err, &own);
        return status;
    }
    *out = file;
    return RF_OK;
}
