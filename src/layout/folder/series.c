/* Which of a folder's containers make its dataset. Those at the top come before those further down,
 * but a format of last resort gives way to files that are named as episodes. */
#include <stdlib.h>

#include "layout/folder/folder.h"
#include "layout/naming.h"

typedef struct candidate {
    rf_item *item;
    char *key; /* what it is compared by, at the time */
} candidate;

typedef struct chooser {
    const rf_opener *o;
    RF_VEC(candidate) all;
} chooser;

size_t rf_find_split_word(const char *path, const char **out)
{
    for (*out = path; **out; *out += strcspn(*out, "/"), *out += **out == '/') {
        size_t length = strcspn(*out, RF_SEPARATORS RF_DIGITS);
        if (rf_is_split_word(*out, length))
            return length;
    }
    return 0;
}

/* The length of the start of a path that names an episode, or 0: "a/episode_3" or "b/trajectory".
 */
static size_t episode_key_length(const char *path)
{
    size_t end = rf_stem_end(path), start = (size_t)(rf_path_name(path) - path);
    rf_name_number number;
    if (rf_find_episode_number(path + start, end - start, &number))
        return start + number.end;
    if (rf_find_episode_number(path, start, &number))
        return number.end + strcspn(path + number.end, "/");
    return start && rf_is_episode_word(path + start, end - start) ? start : 0;
}

rf_file_role rf_role_of_file(const char *path)
{
    const char *name = rf_path_name(path);
    size_t key = episode_key_length(path), end = rf_stem_end(path);
    /* With a second number, as in episode_0_50, it may hold many. */
    if (key && strcspn(path + key, RF_DIGITS) >= rf_sub(end, key))
        return RF_FILE_IS_EPISODE;
    return rf_names_part(name, rf_stem_end(name)) ? RF_FILE_IS_PART : RF_FILE_IN_SERIES;
}

static bool is_last_resort(const rf_item *item)
{
    return rf_format_at(item->format)->is_last_resort;
}

static bool is_episode(const rf_item *item)
{
    return episode_key_length(item->path);
}

/* LIBERO has a file for each task. */
static bool is_task(const rf_item *item)
{
    const char *ending = "_demo";
    return item->stem_end > strlen(ending) &&
           strncmp(item->path + item->stem_end - strlen(ending), ending, strlen(ending)) == 0;
}

static bool is_chief_at_top(const rf_item *item)
{
    return rf_item_is_at_top(item) && !is_last_resort(item);
}

static bool is_episode_at_top(const rf_item *item)
{
    return rf_item_is_at_top(item) && is_episode(item);
}

static bool is_chief(const rf_item *item)
{
    return !is_last_resort(item);
}

/* Keeps only those that pass, if any does. */
static bool prefer(chooser *c, bool (*passes)(const rf_item *item))
{
    size_t kept = 0;
    for (size_t i = 0; i < c->all.count; i++)
        if (passes(c->all.items[i].item))
            c->all.items[kept++] = c->all.items[i];
    c->all.count = kept ? kept : c->all.count;
    return kept;
}

static void prefer_first_format(chooser *c)
{
    size_t first = SIZE_MAX, kept = 0;
    for (size_t i = 0; i < c->all.count; i++)
        first = rf_min(first, c->all.items[i].item->format);
    for (size_t i = 0; i < c->all.count; i++)
        if (c->all.items[i].item->format == first)
            c->all.items[kept++] = c->all.items[i];
    c->all.count = kept;
}

/* Of its name, in which a split's word counts as a number, and of any version in its folders. */
static char *pattern_of(const rf_item *item)
{
    const char *name = rf_path_name(item->path), *word;
    size_t length = rf_stem_end(name), split = rf_find_split_word(name, &word);
    split = rf_next_number(name, length, &(rf_name_number){0}) ? split : 0;
    rf_text folders = rf_name_pattern(item->path, (size_t)(name - item->path));
    return rf_format("%s%s",
                     rf_names_version(folders.chars, strlen(folders.chars)) ? folders.chars : "",
                     rf_name_pattern(name + split, length - split).chars);
}

static char *episode_of(const rf_item *item)
{
    return rf_strndup(item->path, episode_key_length(item->path));
}

static char *stem_of(const rf_item *item)
{
    return rf_strndup(item->path, item->stem_end);
}

static int by_key(const void *first, const void *second)
{
    const candidate *a = first, *b = second;
    int order = strcmp(a->key, b->key);
    if (order || a->item->format != b->item->format)
        return order ? order : a->item->format < b->item->format ? -1 : 1;
    return (a->item > b->item) - (a->item < b->item);
}

/* Calls `visit` for each run that has one key, and in which the formats are in their order. */
static rf_status group_by(chooser *c, char *(*key_of)(const rf_item *item),
                          rf_status (*visit)(const chooser *c, const candidate *run, size_t count,
                                             void *user),
                          void *user)
{
    candidate *all = c->all.items;
    rf_status status = RF_OK;
    for (size_t i = 0; i < c->all.count; i++)
        if (!(all[i].key = key_of(all[i].item)))
            status = rf_no_memory(c->o->err);
    if (status == RF_OK)
        qsort(all, c->all.count, sizeof *all, by_key);
    for (size_t first = 0, end = 1; status == RF_OK && first < c->all.count; first = end++) {
        while (end < c->all.count && strcmp(all[end].key, all[first].key) == 0)
            end++;
        status = visit(c, all + first, end - first, user);
    }
    for (size_t i = 0; i < c->all.count; i++)
        rf_free(all[i].key);
    return status;
}

static rf_status refuse(const chooser *c, const rf_item *a, const rf_item *b)
{
    rf_text pattern = rf_name_pattern(a->path, a->stem_end);
    return rf_fail(
        c->o->err, RF_ERR_FORMAT,
        "the folder holds %zu %s that are not one series, such as %s and %s: name one, or "
        "give layout={\"files\": PATTERN} for those that belong together, such as \"%s%s\"",
        c->all.count, a->format == b->format ? rf_format_at(a->format)->plural : "files", a->path,
        b->path, strchr(pattern.chars, '*') ? pattern.chars : "*", a->path + a->stem_end);
}

/* The same thing in another format is a copy. */
static rf_status use_first(const chooser *c, const candidate *run, size_t count, void *user)
{
    if (count > 1 && run[1].item->format == run->item->format)
        return refuse(c, run[0].item, run[1].item);
    run->item->is_used = true;
    return RF_OK;
}

typedef struct search {
    const rf_item *found; /* the first of the one pattern that several files have */
} search;

static rf_status find_pattern(const chooser *c, const candidate *run, size_t count, void *user)
{
    search *s = user;
    if (count == 1)
        return RF_OK;
    if (s->found)
        return refuse(c, s->found, run->item);
    s->found = run->item;
    return RF_OK;
}

/* Marks the containers, at the top if this one is, that have its pattern. */
static rf_status use_alike(chooser *c, rf_inventory *inventory, const rf_item *like)
{
    char *pattern = pattern_of(like);
    bool ok = pattern;
    c->all.count = 0;
    for (rf_item *item = inventory->items.items;
         ok && item < inventory->items.items + inventory->items.count; item++) {
        if (item->kind != RF_ITEM_CONTAINER ||
            (rf_item_is_at_top(like) && !rf_item_is_at_top(item)))
            continue;
        char *own = pattern_of(item);
        ok = own &&
             (strcmp(own, pattern) != 0 || RF_VEC_APPEND(c->all, &(candidate){.item = item}, 1));
        rf_free(own);
    }
    rf_free(pattern);
    return ok ? group_by(c, stem_of, use_first, NULL) : rf_no_memory(c->o->err);
}

static bool is_used(const rf_item *item)
{
    return item->is_used;
}

static rf_status choose(chooser *c, rf_inventory *inventory)
{
    if (prefer(c, is_chief_at_top))
        prefer_first_format(c);
    else if (!prefer(c, is_episode_at_top) && !prefer(c, is_episode) &&
             !prefer(c, rf_item_is_at_top))
        prefer(c, is_chief);
    if (prefer(c, is_episode)) {
        RF_TRY(group_by(c, episode_of, use_first, NULL));
        prefer(c, is_used);
        return rf_item_is_at_top(c->all.items->item) ? use_alike(c, inventory, c->all.items->item)
                                                     : RF_OK;
    }
    if (prefer(c, is_task))
        return group_by(c, stem_of, use_first, NULL);
    search s = {0};
    RF_TRY(group_by(c, pattern_of, find_pattern, &s));
    if (!s.found)
        prefer_first_format(c);
    if (!s.found && c->all.count > 1)
        return refuse(c, c->all.items[0].item, c->all.items[1].item);
    return use_alike(c, inventory, s.found ? s.found : c->all.items->item);
}

rf_status rf_choose_series(const rf_opener *o, rf_inventory *inventory)
{
    chooser c = {.o = o};
    rf_status status = RF_OK;
    for (size_t i = 0; status == RF_OK && i < inventory->items.count; i++)
        if (inventory->items.items[i].kind == RF_ITEM_CONTAINER &&
            !RF_VEC_APPEND(c.all, &(candidate){.item = &inventory->items.items[i]}, 1))
            status = rf_no_memory(o->err);
    if (status == RF_OK && c.all.count)
        status = choose(&c, inventory);
    rf_free(c.all.items);
    return status;
}
