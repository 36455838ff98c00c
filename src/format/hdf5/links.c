/* What leads to other objects: soft links, external links and the sources of virtual arrays.
 * Another file is opened only if it lies in the folder of the one that names it, or under that. */
#include "format/hdf5/structures.h"
#include "os/path.h"

/* Empty if it lies outside. A path from its writer's machine goes by its last part, as in libhdf5.
 */
static rf_path path_of_file(const rf_h5_file *file, uint32_t home, const char *name)
{
    const char *own = file->homes.items[home].h5.source->path;
    size_t folder = (size_t)(rf_path_name(own) - own);
    if (strcmp(name, ".") == 0)
        return rf_path_of("%s", own);
    if (*name == '/')
        name = strncmp(name, own, folder) == 0 ? name + folder : rf_path_name(name);
    while (strncmp(name, "./", 2) == 0)
        name += 2;
    return rf_path_stays_inside(name, strlen(name)) ? rf_path_of("%.*s%s", (int)folder, own, name)
                                                    : (rf_path){""};
}

/* NULL if it has not been tried. Links to one file mostly follow each other. */
static const rf_h5_home *find_home(const rf_h5_file *file, const char *path)
{
    for (size_t i = file->homes.count; i--;)
        if (strcmp(file->homes.items[i].h5.source->path, path) == 0)
            return &file->homes.items[i];
    return NULL;
}

static rf_status open_file(rf_h5_walk *w, uint32_t home, const char *name)
{
    rf_path path = path_of_file(w->file, home, name);
    if (!*path.chars || find_home(w->file, path.chars))
        return RF_OK;
    rf_status status =
        rf_h5_add_home(w, rf_source_create(w->file->homes.items->h5.source, "%s", path.chars));
    return status == RF_DECLINED || rf_is_lasting_fault(status) ? RF_OK : status;
}

/* With NULL for a name, in the same file and from this group. */
static const rf_h5_node *find_target(const rf_h5_file *file, const rf_h5_node *from,
                                     const char *file_name, const char *path)
{
    if (file_name) {
        const rf_h5_home *home = find_home(file, path_of_file(file, from->home, file_name).chars);
        if (!home || home->root == SIZE_MAX)
            return NULL;
        from = &file->nodes.items[home->root];
    }
    return rf_h5_find(file, from, path);
}

static rf_status follow(rf_h5_walk *w, size_t at)
{
    const char *name, *path;
    for (size_t i = 0;
         w->file->nodes.items[at].array.unresolved &&
         rf_h5_virtual_source(w->file->nodes.items[at].array.unresolved, i, &name, &path);
         i++)
        RF_TRY(open_file(w, w->file->nodes.items[at].home, name));
    if (w->file->nodes.items[at].target_file)
        RF_TRY(open_file(w, w->file->nodes.items[at].home, w->file->nodes.items[at].target_file));
    rf_h5_node *link = &w->file->nodes.items[at];
    const rf_h5_node *target = link->target
                                   ? find_target(w->file, &w->file->nodes.items[link->parent],
                                                 link->target_file, link->target)
                                   : NULL;
    if (!target || target->address == RF_H5_NOWHERE)
        return RF_OK;
    link->address = target->address;
    link->home = target->home;
    rf_free(link->target);
    rf_free(link->target_file);
    link->target = link->target_file = NULL;
    return RF_VEC_APPEND(w->level, &at, 1) ? RF_OK : rf_no_memory(w->err);
}

rf_status rf_h5_follow_links(rf_h5_walk *w)
{
    for (size_t i = 0, count = w->file->nodes.count; i < count; i++)
        RF_TRY(follow(w, i));
    return RF_OK;
}

static rf_status explain_loss(rf_h5_walk *w, rf_h5_node *node, const char *what,
                              const char *file_name, const char *path)
{
    w->has_lost_link = true;
    if (!file_name)
        node->problem = rf_strdup("it is a soft link to nothing");
    else if (!*path_of_file(w->file, node->home, file_name).chars)
        node->problem = rf_format("%s %s, which lies outside its folder", what, file_name);
    else
        node->problem = rf_format("%s '%s' in %s, which cannot be read", what, path, file_name);
    return node->problem ? RF_OK : rf_no_memory(w->err);
}

typedef RF_VEC(rf_column *) columns;

/* RF_AGAIN while a source is itself a virtual array that may yet be made. */
static rf_status make_virtual(rf_h5_walk *w, rf_h5_node *node, bool may_wait, columns *sources)
{
    const char *name, *path;
    for (size_t i = 0; rf_h5_virtual_source(node->array.unresolved, i, &name, &path); i++) {
        const rf_h5_node *source = find_target(w->file, node, name, path);
        if (source && source->array.unresolved && may_wait)
            return RF_AGAIN;
        if (!source || !source->array.column)
            return explain_loss(w, node, "it is a virtual array of", name, path);
        if (!RF_VEC_APPEND(*sources, &source->array.column, 1))
            return rf_no_memory(w->err);
    }
    rf_status status = rf_h5_virtual_column_create(node->array.unresolved, node->path,
                                                   sources->items, &node->array.column, w->err);
    if (status != RF_ERR_UNSUPPORTED)
        return status;
    return (node->problem = rf_strdup(w->err->message)) ? RF_OK : rf_no_memory(w->err);
}

/* Virtual arrays may be made of each other so deep. */
#define MOST_ROUNDS 3

rf_status rf_h5_finish_links(rf_h5_walk *w)
{
    rf_h5_node *first = w->file->nodes.items, *end = first + w->file->nodes.count;
    for (rf_h5_node *node = first; node < end; node++)
        if (node->target)
            RF_TRY(explain_loss(w, node, "it is an external link to", node->target_file,
                                node->target));
    for (int round = 1; round <= MOST_ROUNDS; round++) {
        /* The other files' nodes come last, and are wanted first. */
        for (size_t i = w->file->nodes.count; i--;) {
            rf_h5_node *node = &first[i];
            if (!node->array.unresolved)
                continue;
            columns sources = {0};
            rf_status status = make_virtual(w, node, round < MOST_ROUNDS, &sources);
            rf_free(sources.items);
            if (status == RF_AGAIN)
                continue;
            RF_TRY(status);
            rf_h5_virtual_free(node->array.unresolved);
            node->array.unresolved = NULL;
        }
    }
    return RF_OK;
}
