/* Builds the file's tree, a level at a time, so that siblings wait for their bytes together. */
#include <stdlib.h>

#include "format/hdf5/structures.h"

typedef struct walker {
    rf_h5_file *file;
    rf_h5_reader r;
    RF_VEC(size_t) level; /* the nodes to read now */
} walker;

static void free_node(rf_h5_node *node)
{
    rf_free(node->path);
    rf_free(node->problem);
    rf_free(node->target);
    rf_column_release(node->array.column);
}

void rf_h5_close(rf_h5_file *file)
{
    if (!file)
        return;
    for (size_t i = 0; i < file->nodes.count; i++)
        free_node(&file->nodes.items[i]);
    rf_free(file->nodes.items);
    rf_source_release(file->h5.source);
    rf_free(file);
}

static int by_name(const void *a, const void *b)
{
    return rf_natural_compare(((const rf_h5_node *)a)->name, ((const rf_h5_node *)b)->name);
}

const rf_h5_node *rf_h5_find(const rf_h5_file *file, const rf_h5_node *from, const char *path)
{
    char name[RF_MAX_PATH + 1];
    const rf_h5_node *node = *path == '/' ? file->nodes.items : from, key = {.name = name};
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

static rf_status set_problem(const walker *w, rf_h5_node *node, const char *problem)
{
    node->problem = rf_strdup(problem);
    return node->problem ? RF_OK : rf_no_memory(w->r.err);
}

static rf_status add_child(walker *w, size_t parent, const rf_h5_link *link)
{
    rf_h5_file *file = w->file;
    const char *above = file->nodes.items[parent].path;
    if (strlen(above) + link->name.left >= RF_MAX_PATH)
        return rf_h5_unsupported(&w->r, "a path of over %d bytes", RF_MAX_PATH);
    /* Links let a small file describe an enormous tree. */
    if (file->nodes.count >= rf_min(RF_MAX_OBJECTS, rf_h5_most_nodes(&file->h5)))
        return rf_h5_unsupported(&w->r, "a tree of over %zu objects", file->nodes.count);
    rf_h5_node *node = RF_VEC_PUSH(file->nodes);
    if (!node)
        return rf_no_memory(w->r.err);
    *node = (rf_h5_node){.address = link->address, .parent = parent};
    node->path =
        rf_format("%s%s%.*s", above, *above ? "/" : "", (int)link->name.left, link->name.at);
    if (link->soft)
        node->target = rf_strndup((const char *)link->target.at, link->target.left);
    if (!node->path || (link->soft && !node->target))
        return rf_no_memory(w->r.err);
    node->name = node->path + strlen(node->path) - link->name.left;
    if (!link->soft && link->address == RF_H5_NOWHERE)
        return set_problem(w, node, "it is an external link, which is not supported");
    return RF_OK;
}

static rf_status read_group(walker *w, size_t at, rf_h5_messages *messages)
{
    rf_h5_file *file = w->file;
    unsigned depth = 0;
    for (size_t above = at; above; depth++) {
        above = file->nodes.items[above].parent;
        if (file->nodes.items[above].address == file->nodes.items[at].address)
            return RF_OK; /* a link back up: its contents are already in the tree */
    }
    if (depth > RF_MAX_NESTING)
        return rf_h5_unsupported(&w->r, "groups nested over %d deep", RF_MAX_NESTING);
    rf_h5_links links = {0};
    size_t first = file->nodes.count;
    rf_status status = rf_h5_read_links(&w->r, messages, &links);
    for (size_t i = 0; status == RF_OK && i < links.count; i++)
        status = add_child(w, at, &links.items[i]);
    rf_free(links.items);
    RF_TRY(status);
    qsort(file->nodes.items + first, links.count, sizeof(rf_h5_node), by_name);
    file->nodes.items[at].kind = RF_H5_GROUP;
    file->nodes.items[at].first_child = first;
    file->nodes.items[at].child_count = links.count;
    return RF_OK;
}

static rf_status read_array(const walker *w, rf_h5_node *node, const rf_h5_messages *messages)
{
    node->kind = RF_H5_ARRAY;
    rf_status status = rf_h5_parse_array(&w->r, messages, &node->array);
    return status == RF_ERR_UNSUPPORTED ? set_problem(w, node, w->r.err->message) : status;
}

static rf_status read_node(void *user, size_t step, rf_error *err)
{
    walker *w = user;
    size_t at = w->level.items[step];
    rf_h5_messages messages = {0};
    rf_status status = rf_h5_read_object(&w->r, w->file->nodes.items[at].address, &messages);
    if (status == RF_OK && rf_h5_find_message(&messages, RF_H5_MSG_LAYOUT))
        status = read_array(w, &w->file->nodes.items[at], &messages);
    else if (status == RF_OK && (rf_h5_find_message(&messages, RF_H5_MSG_SYMBOL_TABLE) ||
                                 rf_h5_find_message(&messages, RF_H5_MSG_LINK_INFO)))
        status = read_group(w, at, &messages);
    else if (status == RF_OK && (!at || rf_h5_find_message(&messages, RF_H5_MSG_DATASPACE)))
        status = rf_h5_damaged(&w->r, "its header");
    rf_free(messages.items);
    if (status < 0)
        rf_error_prefix(err, "'/%s'", w->file->nodes.items[at].path);
    return status;
}

static rf_status add_to_level(walker *w, size_t at)
{
    size_t *slot = RF_VEC_PUSH(w->level);
    if (!slot)
        return rf_no_memory(w->r.err);
    *slot = at;
    return RF_OK;
}

/* Soft links whose targets are in the tree become hard ones, and the next level. */
static rf_status follow_soft_links(walker *w)
{
    rf_h5_node *nodes = w->file->nodes.items;
    for (size_t i = 0; i < w->file->nodes.count; i++) {
        const rf_h5_node *target =
            nodes[i].target ? rf_h5_find(w->file, &nodes[nodes[i].parent], nodes[i].target) : NULL;
        if (!target || target->address == RF_H5_NOWHERE)
            continue;
        nodes[i].address = target->address;
        rf_free(nodes[i].target);
        nodes[i].target = NULL;
        RF_TRY(add_to_level(w, i));
    }
    return RF_OK;
}

static rf_status read_superblock(void *user, size_t step, rf_error *err)
{
    walker *w = user;
    return rf_h5_read_superblock(&w->file->h5, w->r.index, &w->file->nodes.items[0].address, err);
}

static rf_status read_tree(walker *w)
{
    rf_h5_file *file = w->file;
    rf_h5_node *root = RF_VEC_PUSH(file->nodes);
    if (!root)
        return rf_no_memory(w->r.err);
    *root = (rf_h5_node){.path = rf_strdup(""), .name = ""};
    if (!root->path)
        return rf_no_memory(w->r.err);
    RF_TRY(rf_index_run(w->r.index, read_superblock, w, 1, w->r.err));
    RF_TRY(add_to_level(w, 0));
    for (unsigned link_depth = 0; w->level.count;) {
        size_t known = file->nodes.count;
        RF_TRY(rf_index_run(w->r.index, read_node, w, w->level.count, w->r.err));
        w->level.count = 0;
        for (size_t i = known; i < file->nodes.count; i++)
            if (file->nodes.items[i].address != RF_H5_NOWHERE)
                RF_TRY(add_to_level(w, i));
        if (!w->level.count && link_depth++ < RF_MAX_NESTING)
            RF_TRY(follow_soft_links(w));
    }
    for (size_t i = 0; i < file->nodes.count; i++)
        if (file->nodes.items[i].target)
            RF_TRY(set_problem(w, &file->nodes.items[i], "it is a soft link to nothing"));
    return RF_OK;
}

rf_status rf_h5_open(rf_index_reader *index, rf_source *source, rf_h5_file **out, rf_error *err)
{
    rf_h5_file *file = rf_calloc(1, sizeof *file);
    if (!file)
        return rf_no_memory(err);
    file->h5 = (rf_h5){.source = rf_source_retain(source), .id = rf_unique_id()};
    rf_error own; /* unsupported features are kept as text, so there must be one */
    walker w = {.file = file, .r = {&file->h5, index, &own}};
    rf_status status = read_tree(&w);
    rf_free(w.level.items);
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
