/* A layout that the user describes, in YAML or JSON. docs/layouts.md lists the keys. */
#ifndef RF_LAYOUT_DESCRIPTION_H
#define RF_LAYOUT_DESCRIPTION_H

#include "column/chunked.h"
#include "config/options.h"
#include "transform/levels.h"

#define RF_DESCRIPTION_FILE "reelfeed.yaml"

typedef enum rf_switch {
    RF_AS_USUAL,
    RF_ON,
    RF_OFF,
} rf_switch;

/* Zeroed, it asks for nothing. The pointers lead into the tree. */
typedef struct rf_description {
    json_t *tree;
    rf_arena lists;
    const char *name, *lengths, *starts, *ends, *ids, *groups, *files;
    const char *steps;                                  /* "" for none */
    const char **flags, **first_flags, **bgr, **images; /* each NULL, or ending with NULL */
    json_t *columns, *range, *shapes;
    double fps;
    rf_switch videos, check_episodes;
    bool grey_as_rgb;
    enum {
        RF_MILLIMETRES,
        RF_METRES,
        RF_AS_STORED, /* of images; videos have no unit of their own, and give millimetres */
    } depth_unit;
    rf_missing_rule missing_chunks;
    /* Of topics. */
    const char *align, **joints;
    double max_age;
    enum {
        RF_LOG_TIME,
        RF_PUBLISH_TIME,
    } clock;
} rf_description;

/* Whether the option is a description, or the path of one, and not the name of a layout. */
bool rf_is_description(const char *option);

/* Free it also if these fail. */
rf_status rf_description_from_option(const char *option, rf_description *out, rf_error *err);
rf_status rf_description_parse(const char *text, size_t size, rf_description *out, rf_error *err);

static inline void rf_description_free(rf_description *layout)
{
    json_decref(layout->tree);
    rf_arena_free(&layout->lists);
}

/* Whether it says where the episodes of one file are. */
static inline bool rf_description_has_rule(const rf_description *layout)
{
    return layout->lengths || layout->ends || layout->ids || layout->flags || layout->first_flags ||
           layout->groups;
}

/* Of a key that takes one name or a list. NULL past the end. */
static inline const char *rf_description_name(const json_t *names, size_t index)
{
    return json_string_value(json_is_array(names) ? json_array_get(names, index)
                             : index              ? NULL
                                                  : names);
}

/* Of a value of `range`; RF_RANGE_UNSETTLED if it is none. */
rf_pixel_range rf_description_range(const json_t *value);

bool rf_description_is_bgr(const rf_description *layout, const char *column, bool by_default);

#endif
