#include "order/state.h"

#include <inttypes.h>
#include <stdlib.h>

#define FORMAT "reelfeed.loader"
#define VERSION 2
/* Counts the changes in what datasets are taken to hold. The first states do not say it. */
#define READING 2

/* What a double cannot hold goes as text, so that any JSON library passes it on unharmed. */
static json_t *number(uint64_t value)
{
    return value <= (uint64_t)1 << 53 ? json_integer((json_int_t)value)
                                      : json_sprintf("%" PRIu64, value);
}

static bool read_number(const json_t *value, uint64_t *out)
{
    const char *text = json_string_value(value);
    char *end = NULL;
    *out = text ? strtoull(text, &end, 10) : (uint64_t)json_integer_value(value);
    return text ? *text >= '0' && *text <= '9' && !*end
                : json_is_integer(value) && json_integer_value(value) >= 0;
}

static json_t *digest(uint64_t value)
{
    return json_sprintf("%016" PRIx64, value);
}

static json_t *describe(const rf_order *order, rf_fingerprint print, bool is_adaptive)
{
    static const char *const shuffles[] = {"exact", "none", "grouped", "block"};
    static const char *const partitions[] = {"round_robin", "contiguous", "hash",
                                             "range",       "stratified", "custom"};
    const rf_partition *p = &order->partition;
    json_t *all =
        json_pack("{so so so so ss so ss so sb}", "episodes", number(print.episodes), "clips",
                  number(p->clips), "episode_lengths", digest(print.lengths), "keys_and_windows",
                  digest(print.keys), "shuffle", shuffles[order->shuffle], "run_length",
                  number(order->grouping.run_length), "partition", partitions[p->kind],
                  "partition_options", digest(p->digest), "adaptive", is_adaptive);
    if (order->shuffle != RF_SHUFFLE_BLOCK ||
        (json_object_set_new(all, "block_size", number(order->block_size)) == 0 &&
         json_object_set_new(all, "stretches", digest(print.stretches)) == 0))
        return all;
    json_decref(all);
    return NULL;
}

/* With what version 1 did not have. */
static json_t *describe_all(const rf_order *order, rf_fingerprint print, bool is_adaptive)
{
    json_t *all = describe(order, print, is_adaptive);
    json_t *contents = print.contents ? json_deep_copy(print.contents) : json_null();
    bool ok = json_object_set_new(all, "contents", contents) == 0;
    if (ok && json_object_set_new(all, "episode_numbers", digest(print.numbers)) == 0)
        return all;
    json_decref(all);
    return NULL;
}

static json_t *list_of(const uint32_t *shares, uint32_t count)
{
    json_t *list = json_array();
    for (uint32_t i = 0; shares && list && i < count; i++) {
        if (json_array_append_new(list, json_integer(shares[i])) != 0) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

char *rf_state_write(const rf_order *order, rf_fingerprint fingerprint, rf_state state, double time)
{
    const rf_partition *p = &order->partition;
    json_t *root = json_pack("{ss si si so so so so so so sf so so so so}", "format", FORMAT,
                             "version", VERSION, "reading", READING, "epoch", number(state.epoch),
                             "position", number(state.position), "seed", number(order->seed),
                             "rank", number(p->rank), "world_size", number(p->world_size),
                             "batch_size", number(order->batch_size), "time", time, "lanes",
                             number(state.lanes), "shares", list_of(state.shares, p->world_size),
                             "next_shares", list_of(state.next_shares, p->world_size),
                             "fingerprint", describe_all(order, fingerprint, state.shares));
    char *text = root ? json_dumps(root, 0) : NULL;
    json_decref(root);
    return text;
}

typedef struct comparison {
    rf_error differences;
    bool is_short_of_memory;
} comparison;

/* Takes over our value. */
static void compare(comparison *c, const json_t *saved, const char *key, json_t *ours)
{
    const json_t *theirs = json_object_get(saved, key);
    c->is_short_of_memory |= !ours;
    if (ours && !json_equal(theirs, ours)) {
        char texts[2][64] = {"missing", ""};
        if (theirs)
            texts[0][rf_min(json_dumpb(theirs, texts[0], 63, JSON_ENCODE_ANY), 63)] = '\0';
        json_dumpb(ours, texts[1], 63, JSON_ENCODE_ANY);
        rf_error_append(&c->differences, "%s%s was %s and is %s",
                        *c->differences.message ? "; " : "", key, texts[0], texts[1]);
    }
    json_decref(ours);
}

/* Equally long episodes may still be others. */
static void compare_episodes(comparison *c, const json_t *saved, rf_fingerprint print)
{
    const json_t *contents = json_object_get(saved, "contents");
    if (*c->differences.message)
        return;
    if (json_object_get(saved, "episode_numbers"))
        compare(c, saved, "episode_numbers", digest(print.numbers));
    if (print.contents && print.contents_differ(contents, print.contents))
        rf_error_append(&c->differences, "%sthe episodes' contents differ",
                        *c->differences.message ? "; " : "");
}

/* For a state from before the present reading. */
static void compare_readings(comparison *c, const json_t *saved, rf_fingerprint print)
{
    const rf_names *entries = print.former_layout;
    json_t *keys = digest(print.keys);
    bool has_other_keys = !json_equal(keys, json_object_get(saved, "keys_and_windows"));
    json_decref(keys);
    if (entries && (*c->differences.message || print.has_changed_unseen)) {
        rf_error_append(
            &c->differences,
            "%sthe dataset was read differently when it was saved; to read it so again, "
            "open it with layout=",
            *c->differences.message ? "; " : "");
        static const char name[] = "\"name\": ";
        bool is_name = entries->count == 1 && strncmp(*entries->items, name, strlen(name)) == 0;
        for (size_t i = 0; i < entries->count; i++)
            rf_error_append(&c->differences, "%s%s%s",
                            is_name ? ""
                            : i     ? ", "
                                    : "{",
                            entries->items[i] + (is_name ? strlen(name) : 0),
                            !is_name && i + 1 == entries->count ? "}" : "");
    } else if (has_other_keys) {
        rf_error_append(
            &c->differences,
            "; if the dataset has columns that were left out when it was saved, list the "
            "others in layout={\"columns\": [...]}");
    }
}

static rf_status check_fit(const rf_order *order, rf_fingerprint fingerprint, const json_t *root,
                           bool is_adaptive, rf_error *err)
{
    const rf_partition *p = &order->partition;
    json_t *ours = describe(order, fingerprint, is_adaptive);
    comparison c = {.is_short_of_memory = !ours};
    for (void *at = json_object_iter(ours); at; at = json_object_iter_next(ours, at))
        compare(&c, json_object_get(root, "fingerprint"), json_object_iter_key(at),
                json_incref(json_object_iter_value(at)));
    json_decref(ours);
    if (json_integer_value(json_object_get(root, "version")) == 1 && fingerprint.has_more_dense &&
        *c.differences.message)
        rf_error_append(&c.differences,
                        " (when it was saved only \"action\" kept every row: give the clips "
                        "dense=[\"action\"], or dense=[] if they have no such key)");
    compare_episodes(&c, json_object_get(root, "fingerprint"), fingerprint);
    if (!json_object_get(root, "reading"))
        compare_readings(&c, json_object_get(root, "fingerprint"), fingerprint);
    if (order->shuffle != RF_SHUFFLE_NONE)
        compare(&c, root, "seed", number(order->seed));
    if (p->kind != RF_PARTITION_ROUND_ROBIN) {
        compare(&c, root, "world_size", number(p->world_size));
        if (!order->even) /* or else all ranks are equally far */
            compare(&c, root, "rank", number(p->rank));
        if (is_adaptive)
            compare(&c, root, "batch_size", number(order->batch_size));
    }
    if (c.is_short_of_memory)
        return rf_no_memory(err);
    return *c.differences.message
               ? rf_fail(err, RF_ERR_ARGUMENT, "the state does not fit this loader: %s",
                         c.differences.message)
               : RF_OK;
}

/* On other ranks or batches, what was measured no longer holds, and the shares are equal again. */
static bool read_shares(const rf_order *order, const json_t *root, const char *key, uint32_t most,
                        uint32_t *out)
{
    const json_t *list = json_object_get(root, key);
    bool still_hold = json_array_size(list) == order->partition.world_size &&
                      json_integer_value(json_object_get(root, "batch_size")) == order->batch_size;
    uint64_t total = 0;
    for (uint32_t rank = 0; rank < order->partition.world_size; rank++) {
        uint64_t share = order->batch_size;
        if (still_hold &&
            (!read_number(json_array_get(list, rank), &share) || !share || share > most))
            return false;
        total += out[rank] = (uint32_t)share;
    }
    return total == rf_order_global_batch(order);
}

static rf_status read_state(const rf_order *order, rf_fingerprint fingerprint, const json_t *root,
                            uint32_t most_share, rf_state *out, rf_error *err)
{
    const char *format = json_string_value(json_object_get(root, "format"));
    json_int_t version = json_integer_value(json_object_get(root, "version"));
    if (!format || strcmp(format, FORMAT) != 0)
        return rf_fail(err, RF_ERR_ARGUMENT, "that is not the state of a reelfeed loader");
    if (version < 1 || version > VERSION)
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "the state is of version %lld, and reelfeed " RF_VERSION " reads up to %d",
                       version, VERSION);
    RF_TRY(check_fit(order, fingerprint, root, out->shares, err));
    const rf_partition *p = &order->partition;
    if (!read_number(json_object_get(root, "epoch"), &out->epoch) ||
        !read_number(json_object_get(root, "position"), &out->position) ||
        !read_number(json_object_get(root, "lanes"), &out->lanes) ||
        out->position > rf_max(p->clips, rf_mul(p->most, p->world_size)) ||
        (order->shuffle >= RF_SHUFFLE_GROUPED && !out->lanes))
        return rf_fail(err, RF_ERR_ARGUMENT, "the state's epoch, position or lanes are damaged");
    if (out->shares && (!read_shares(order, root, "shares", most_share, out->shares) ||
                        !read_shares(order, root, "next_shares", most_share, out->next_shares)))
        return rf_fail(err, RF_ERR_ARGUMENT, "the state's shares are damaged, or above max_share");
    return RF_OK;
}

rf_status rf_state_read(const rf_order *order, rf_fingerprint fingerprint, const char *json,
                        uint32_t most_share, rf_state *out, rf_error *err)
{
    json_t *root = json_loads(json, 0, NULL);
    rf_status status = read_state(order, fingerprint, root, most_share, out, err);
    json_decref(root);
    return status;
}
