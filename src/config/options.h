/* The one parser of options. A table says where in a struct each option goes and what it may be,
 * and the values come from YAML, from the command line or from the environment, where all are
 * texts. */
#ifndef RF_CONFIG_OPTIONS_H
#define RF_CONFIG_OPTIONS_H

#include <stddef.h>

#include "base/arena.h"
#include "base/text.h"
#include "config/json.h"

/* "true", "yes", "on" and "1", or their opposites, in any letter case. False if it is neither. */
bool rf_parse_flag(const char *text, bool *out);
/* For a variable, which is off unless it says that it is on. It may be NULL. */
bool rf_is_true(const char *text);
/* NULL if it is empty. */
const char *rf_getenv(const char *name);

typedef struct rf_option_spec rf_option_spec;

typedef struct rf_option_input {
    const rf_option_spec *spec;
    json_t *value;
    const char *text; /* the same, or "" for a list or a mapping */
    rf_arena *arena;  /* for what a field points to; NULL if the table needs none */
    rf_text expected; /* set with RF_ERR_ARGUMENT, to follow "it must be" */
} rf_option_input;

/* Reads one kind of value into a field. It gives RF_OK, RF_ERR_ARGUMENT or RF_ERR_NOMEM. */
typedef rf_status rf_option_fn(rf_option_input *in, void *field);

struct rf_option_spec {
    const char *name; /* NULL ends a table */
    rf_option_fn *read;
    size_t offset;
    bool is_required;
    double least, most;       /* of numbers */
    const char *const *words; /* ending with NULL */
};

/* In a spec, for an option that is named as its field is. */
#define RF_OPTION(type, field) .name = #field, .offset = offsetof(type, field)
/* For an rf_option_fn: says what was expected. */
#define rf_option_expect(in, ...) (rf_text_add(&(in)->expected, __VA_ARGS__), RF_ERR_ARGUMENT)

rf_option_fn rf_option_flag;   /* bool */
rf_option_fn rf_option_number; /* double */
rf_option_fn rf_option_count;  /* uint64_t */
rf_option_fn rf_option_size;   /* uint64_t, as rf_parse_bytes reads it */
rf_option_fn rf_option_word;   /* unsigned, or an enum: its place among the words */
rf_option_fn rf_option_text;   /* const char *, which points into the tree as the next two do */
rf_option_fn rf_option_names;  /* const char **, ending with NULL, from one name or a list */
rf_option_fn rf_option_tree;   /* json_t *, of any kind */

/* Reads a mapping, or NULL, over the defaults in `out`. Names have any letter case, and a null is
 * the same as no value. One that is not in the table is refused as an unknown `noun`. */
rf_status rf_options_read(const rf_option_spec *table, json_t *mapping, const char *noun, void *out,
                          rf_arena *arena, rf_error *err);
/* One option, whose field must not point to the text. With NULL, it keeps its default. */
rf_status rf_option_read_text(const rf_option_spec *spec, const char *text, void *out,
                              rf_error *err);
/* The value that rf_options_read would take for a name, or NULL. */
json_t *rf_option_value(const json_t *mapping, const char *name);

#endif
