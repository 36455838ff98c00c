/* features.json: a tree whose leaves are stored under their paths. It has two spellings. A node of
 * the new one has a field named for its kind, and one of the old has a "type" and a "content". */
#include <stdlib.h>

#include "layout/rlds/rlds.h"

#define STEPS "steps"
#define UNKNOWN UINT64_MAX

typedef enum node_kind {
    DICTIONARY,
    SEQUENCE,
    TENSOR,
    IMAGE,
    TEXT,
    LABEL,
    OTHER,
} node_kind;

static const struct {
    const char *field, *classes[2];
} kinds[] = {
    [DICTIONARY] = {"featuresDict", {"FeaturesDict"}},
    [SEQUENCE] = {"sequence", {"Dataset", "Sequence"}},
    [TENSOR] = {"tensor", {"Tensor", "Scalar"}},
    [IMAGE] = {"image", {"Image"}},
    [TEXT] = {"text", {"Text"}},
    [LABEL] = {"classLabel", {"ClassLabel"}},
};

/* Where a node is. */
typedef struct place {
    const char *path;
    bool is_in_steps;
    uint32_t depth;
    uint32_t sequences; /* around it, but for the steps */
    uint64_t length;    /* of the innermost */
} place;

typedef struct reader {
    const rf_opener *o;
    rf_rlds_features *out;
    bool has_steps;
} reader;

static const char *name_of(place at)
{
    return at.is_in_steps && at.path[strlen(STEPS)] ? at.path + strlen(STEPS "/") : at.path;
}

static rf_status skip(const reader *r, place at, const char *reason)
{
    if (r->o->dataset->skipped.count >= RF_MAX_COLUMNS)
        return rf_fail(r->o->err, RF_ERR_UNSUPPORTED, "it has too many features");
    return rf_dataset_skip(r->o->dataset, name_of(at), RF_SKIP_UNSUPPORTED, reason, r->o->err);
}

static rf_dtype dtype_of(const json_t *body)
{
    const char *name = rf_json_text(body, "dtype");
    for (rf_dtype dtype = RF_BOOL; dtype <= RF_BFLOAT16; dtype++)
        if (dtype != RF_BYTES && strcmp(name, rf_dtype_name(dtype)) == 0)
            return dtype;
    return strcmp(name, "object") == 0 || strncmp(name, "str", strlen("str")) == 0 ? RF_STRING : 0;
}

static const json_t *axes_of(const json_t *body)
{
    const json_t *shape = json_object_get(body, "shape");
    return json_is_array(shape) ? shape : json_object_get(shape, "dimensions");
}

static rf_status add(const reader *r, place at, const char *suffix, rf_rlds_feature f)
{
    if (r->out->count == RF_MAX_COLUMNS)
        return rf_fail(r->o->err, RF_ERR_UNSUPPORTED, "it has too many features");
    bool is_nested = at.is_in_steps && at.sequences;
    f.per_episode = !at.is_in_steps;
    f.name = rf_format("%s%s", name_of(at), strcmp(suffix, "/shape") == 0 ? suffix : "");
    f.key = rf_format("%s%s%s", at.path, suffix, is_nested ? "/ragged_flat_values" : "");
    f.lengths_key = is_nested ? rf_format("%s%s/ragged_row_lengths_0", at.path, suffix) : NULL;
    if (f.name && f.key && (f.lengths_key || !is_nested) && RF_VEC_APPEND(*r->out, &f, 1))
        return RF_OK;
    rf_free(f.name);
    rf_free(f.key);
    rf_free(f.lengths_key);
    return rf_no_memory(r->o->err);
}

/* A sequence of a known length is one more axis, but inside the steps it is stored as ragged. */
static rf_status add_leaf(const reader *r, place at, const char *suffix, rf_rlds_feature f)
{
    if (at.sequences > 1 || (at.sequences && (f.is_ragged || f.encoding != RF_RLDS_PLAIN)))
        return skip(r, at, "it is a sequence of sequences, or of encoded tensors");
    if (at.sequences && (at.length == UNKNOWN || at.is_in_steps)) {
        f.is_ragged = true;
    } else if (at.sequences) {
        memmove(f.shape + 1, f.shape, f.ndim++ * sizeof *f.shape);
        f.shape[0] = at.length;
    }
    if (f.dtype == RF_BYTES && at.sequences)
        return skip(r, at, "it is a sequence of images");
    if (f.dtype == RF_STRING && (f.is_ragged || f.encoding != RF_RLDS_PLAIN))
        return skip(r, at, "it is a list of texts that has no fixed length, or is encoded");
    uint64_t elements = rf_product(f.shape, f.ndim);
    if (!elements || elements > RF_MAX_ROW_BYTES / sizeof(rf_value))
        return skip(r, at, "it has no elements, or too many");
    return add(r, at, suffix, f);
}

static rf_status add_tensor(const reader *r, place at, const json_t *body)
{
    const char *encoding = rf_json_text(body, "encoding");
    const json_t *axes = axes_of(body);
    rf_rlds_feature f = {.dtype = dtype_of(body),
                         .is_optional = json_is_true(json_object_get(body, "optional"))};
    if (strcmp(encoding, "bytes") == 0 || strcmp(encoding, "zlib") == 0)
        f.encoding = *encoding == 'b' ? RF_RLDS_RAW : RF_RLDS_ZLIB;
    else if (*encoding && strcmp(encoding, "none") != 0)
        return skip(r, at, "its encoding is none of 'none', 'bytes' and 'zlib'");
    size_t rank = json_array_size(axes), unknown = 0;
    if (!f.dtype || rank > RF_MAX_RANK - 2)
        return skip(r, at, "its type is not known, or it has too many axes");
    for (size_t i = 0; i < rank; i++) {
        uint64_t length = rf_json_count(json_array_get(axes, i));
        unknown += length == UNKNOWN;
        if (length != UNKNOWN)
            f.shape[f.ndim++] = length;
    }
    f.is_ragged = unknown;
    if (unknown && f.encoding == RF_RLDS_PLAIN && (at.is_in_steps || unknown > 1))
        return skip(r, at, "it has an axis of unknown length, and no encoding that tells it");
    if (unknown < 2 || at.sequences)
        return add_leaf(r, at, "", f);
    RF_TRY(add_leaf(r, at, "/value", f));
    return add_leaf(r, at, "/shape",
                    (rf_rlds_feature){.dtype = RF_INT32, .ndim = 1, .shape = {rank}});
}

static rf_status add_image(const reader *r, place at, const json_t *body)
{
    const json_t *axes = axes_of(body);
    uint64_t channels = rf_json_count(json_array_get(axes, json_array_size(axes) - 1));
    rf_image_info declared = {.dtype = dtype_of(body),
                              .channels = channels <= 4 ? (uint32_t)channels : 0};
    return add_leaf(r, at, "", (rf_rlds_feature){.dtype = RF_BYTES, .image = declared});
}

static rf_status visit(reader *r, place at, json_t *node);

static rf_status visit_children(reader *r, place at, json_t *children)
{
    for (void *it = json_object_iter(children); it; it = json_object_iter_next(children, it)) {
        char *path = rf_format("%s%s%s", at.path, *at.path ? "/" : "", json_object_iter_key(it));
        place inner = at;
        inner.path = path;
        rf_status status =
            path ? visit(r, inner, json_object_iter_value(it)) : rf_no_memory(r->o->err);
        rf_free(path);
        RF_TRY(status);
    }
    return RF_OK;
}

static rf_status visit_sequence(reader *r, place at, const json_t *body)
{
    if (!at.is_in_steps && !at.sequences && strcmp(at.path, STEPS) == 0) {
        at.is_in_steps = r->has_steps = true;
    } else {
        at.sequences++;
        at.length = rf_json_count(json_object_get(body, "length"));
    }
    return visit(r, at, json_object_get(body, "feature"));
}

static rf_status visit_body(reader *r, place at, node_kind kind, json_t *body, bool is_old)
{
    switch (kind) {
    case DICTIONARY:
        return visit_children(r, at, is_old ? body : json_object_get(body, "features"));
    case SEQUENCE:
        return visit_sequence(r, at, body);
    case TENSOR:
        return add_tensor(r, at, body);
    case IMAGE:
        return add_image(r, at, body);
    case TEXT:
    case LABEL:
        return add_leaf(r, at, "", (rf_rlds_feature){.dtype = kind == TEXT ? RF_STRING : RF_INT64});
    default:
        return skip(r, at, "it is not a tensor, an image, a text or a label");
    }
}

static node_kind kind_of_class(const char *class)
{
    const char *dot = strrchr(class, '.');
    for (node_kind kind = 0; kind < OTHER; kind++)
        for (size_t i = 0; i < RF_COUNT_OF(kinds[kind].classes) && kinds[kind].classes[i]; i++)
            if (strcmp(dot ? dot + 1 : class, kinds[kind].classes[i]) == 0)
                return kind;
    return OTHER;
}

static rf_status visit(reader *r, place at, json_t *node)
{
    if (++at.depth > RF_MAX_NESTING || strlen(at.path) > RF_MAX_PATH)
        return rf_fail(r->o->err, RF_ERR_UNSUPPORTED, "its features are nested too deeply");
    for (node_kind kind = 0; kind < OTHER; kind++)
        if (json_object_get(node, kinds[kind].field))
            return visit_body(r, at, kind, json_object_get(node, kinds[kind].field), false);
    node_kind kind = kind_of_class(rf_json_text(node, "type"));
    json_t *content = json_object_get(node, "content"), *parsed = NULL;
    /* With "proto_cls" the content is in the new spelling, and may be quoted. */
    if (json_is_string(content))
        RF_TRY(rf_json_parse(json_string_value(content), json_string_length(content), &parsed,
                             r->o->err));
    rf_status status =
        visit_body(r, at, kind, parsed ? parsed : content, !json_object_get(node, "proto_cls"));
    json_decref(parsed);
    return status;
}

static int by_key(const void *a, const void *b)
{
    return strcmp(((const rf_rlds_feature *)a)->key, ((const rf_rlds_feature *)b)->key);
}

rf_status rf_rlds_read_features(const rf_opener *o, json_t *root, rf_rlds_features *out)
{
    reader r = {.o = o, .out = out};
    RF_TRY(visit(&r, (place){.path = ""}, root));
    if (!r.has_steps)
        return rf_fail(o->err, RF_ERR_UNSUPPORTED,
                       "it is a TFDS dataset but not RLDS: " RF_RLDS_FEATURES
                       " has no sequence named '" STEPS "'");
    if (out->count)
        qsort(out->items, out->count, sizeof *out->items, by_key);
    return RF_OK;
}

void rf_rlds_features_free(rf_rlds_features *features)
{
    for (size_t i = 0; i < features->count; i++) {
        rf_free(features->items[i].name);
        rf_free(features->items[i].key);
        rf_free(features->items[i].lengths_key);
    }
    rf_free(features->items);
}
