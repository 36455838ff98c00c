/* Which episode a recording is of. Its *scope* is the innermost folder above it that holds
 * episodes. It belongs to the one there whose path has the same numbers, or else to the only one.
 * What is left of its path names the camera. */
#include <stdlib.h>

#include "base/hash.h"
#include "base/xxh3.h"
#include "layout/folder/folder.h"
#include "layout/naming.h"

#define SEVERAL (RF_UNKNOWN - 1)

/* Of a scope, and of the first so many numbers after it. */
typedef struct place {
    uint64_t key, episode;
} place;

typedef struct pairer {
    const rf_opener *o;
    const rf_names *homes;
    RF_VEC(place) places;
} pairer;

/* Moves on to the next number that may be an episode's, and adds it to the key. */
static bool take_number(const char *path, rf_name_number *n, uint64_t *key)
{
    do
        if (!rf_next_number(path, strlen(path), n))
            return false;
    while (n->is_label);
    size_t first = rf_min(n->start + strspn(path + n->start, "0"), n->end);
    *key = rf_hash_add(*key, rf_xxh3(path + first, n->end - first, 0));
    return true;
}

/* Of the folder around the one that ends here, with its slash; 0 for the top. */
static size_t outer_scope(const char *path, size_t end)
{
    for (end -= end > 0; end && path[end - 1] != '/';)
        end--;
    return end;
}

static rf_status add_places(pairer *p, uint64_t e)
{
    const char *home = p->homes->items[e];
    for (size_t scope = (size_t)(rf_path_name(home) - home);; scope = outer_scope(home, scope)) {
        place own = {rf_xxh3(home, scope, 0), e};
        rf_name_number n = {.end = scope};
        do
            if (!RF_VEC_APPEND(p->places, &own, 1))
                return rf_no_memory(p->o->err);
        while (take_number(home, &n, &own.key));
        if (!scope)
            return RF_OK;
    }
}

static int by_key(const void *a, const void *b)
{
    uint64_t x = ((const place *)a)->key, y = ((const place *)b)->key;
    return (x > y) - (x < y);
}

static uint64_t episode_at(const pairer *p, uint64_t key)
{
    const place *all = p->places.items, *end = all + p->places.count;
    const place *found = bsearch(&(place){.key = key}, all, p->places.count, sizeof *all, by_key);
    if (!found)
        return RF_UNKNOWN;
    bool has_twin =
        (found > all && found[-1].key == key) || (found + 1 < end && found[1].key == key);
    return has_twin ? SEVERAL : found->episode;
}

/* Adds what comes before a number: whole folders, and of its own name only a camera's. */
static void add_words_before(rf_text *words, const char *path, size_t from, rf_name_number n)
{
    size_t own = n.word;
    while (own > from && path[own - 1] != '/')
        own--;
    size_t end = rf_names_camera(path + own, n.word - own) ? n.word : own;
    rf_text_add(words, "%.*s/", (int)(end - from), path + from);
}

/* A name may repeat that of its episode's file or folder. */
static const char *after_own_name(const char *rest, const char *home, size_t scope)
{
    size_t outer = outer_scope(home, scope);
    const char *starts[] = {home + scope, home + outer};
    const size_t lengths[] = {strlen(home + scope), rf_sub(scope, outer + 1)};
    for (size_t i = 0; i < RF_COUNT_OF(starts); i++)
        if (lengths[i] && strncmp(rest, starts[i], lengths[i]) == 0 &&
            strchr(RF_SEPARATORS, rest[lengths[i]]))
            return rest + lengths[i];
    return rest;
}

static rf_status pair_with_only(const pairer *p, rf_recording *r, size_t scope, uint64_t e)
{
    const char *home = p->homes->items[e], *rest = after_own_name(r->name + scope, home, scope);
    rf_name_number n;
    rf_text words = {0};
    if (rf_find_episode_number(rest, strlen(rest), &n)) {
        if (take_number(home, &(rf_name_number){.end = scope}, &(uint64_t){0}))
            return RF_OK; /* it is of another, which is not there */
        add_words_before(&words, rest, 0, n);
        rest += n.end;
    }
    rf_text_add(&words, "%s", rest);
    return rf_recording_assign(r, e, words.chars, p->o->err);
}

static rf_status pair(const pairer *p, rf_recording *r)
{
    const char *path = r->name;
    size_t scope = (size_t)(rf_path_name(path) - path);
    while (scope && episode_at(p, rf_xxh3(path, scope, 0)) == RF_UNKNOWN)
        scope = outer_scope(path, scope);
    uint64_t key = rf_xxh3(path, scope, 0), only = episode_at(p, key), episode = RF_UNKNOWN;
    rf_text words = {0};
    size_t from = scope;
    for (rf_name_number n = {.end = scope};
         take_number(path, &n, &key) && episode_at(p, key) != RF_UNKNOWN; from = n.end) {
        episode = episode_at(p, key);
        add_words_before(&words, path, from, n);
    }
    if (episode == RF_UNKNOWN && only < SEVERAL)
        return pair_with_only(p, r, scope, only);
    rf_text_add(&words, "%s", path + from);
    return episode < SEVERAL ? rf_recording_assign(r, episode, words.chars, p->o->err) : RF_OK;
}

rf_status rf_pair_recordings(const rf_opener *o, const rf_names *homes, rf_recordings *recordings)
{
    pairer p = {.o = o, .homes = homes};
    rf_status status = RF_OK;
    for (uint64_t e = 0; status == RF_OK && e < homes->count; e++)
        status = add_places(&p, e);
    if (p.places.count)
        qsort(p.places.items, p.places.count, sizeof(place), by_key);
    for (size_t i = 0; status == RF_OK && p.places.count && i < recordings->all.count; i++)
        status = pair(&p, &recordings->all.items[i]);
    rf_free(p.places.items);
    return status;
}
