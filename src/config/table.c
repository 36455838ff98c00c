#include "config/table.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>

#include "base/limits.h"
#include "base/number.h"
#include "base/vec.h"

void rf_skip_byte_order_mark(rf_cursor *text)
{
    if (text->left >= 3 && memcmp(text->at, "\xef\xbb\xbf", 3) == 0)
        rf_take(text, 3);
}

static rf_status check_size(size_t columns, size_t rows, rf_error *err)
{
    if (columns > RF_MAX_COLUMNS || rf_mul(columns, rows) > RF_MAX_TABLE_FIELDS)
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "it has over 2^14 columns or 2^26 fields: save it as Parquet");
    return RF_OK;
}

static rf_status end_table(json_t *table, rf_status status, json_t **out)
{
    if (status == RF_OK)
        *out = table;
    else
        json_decref(table);
    return status;
}

typedef struct csv {
    rf_cursor text;
    uint8_t separator;
    size_t line;
    rf_byte_vec field;
    RF_VEC(json_t *) columns; /* the table holds them */
    rf_error *err;
} csv;

static uint8_t find_separator(rf_cursor text)
{
    uint8_t found = ',';
    for (bool is_quoted = false; text.left && (is_quoted || !strchr("\r\n", *text.at));) {
        uint8_t c = rf_take_u8(&text);
        is_quoted ^= c == '"';
        if (!is_quoted && (c == '\t' || c == ','))
            return c;
        found = !is_quoted && c == ';' ? c : found;
    }
    return found;
}

static bool take_if(rf_cursor *text, uint8_t c)
{
    return text->left && *text->at == c && rf_take(text, 1);
}

static bool take_line_end(csv *c)
{
    bool has_return = take_if(&c->text, '\r'), has_end = take_if(&c->text, '\n') || has_return;
    c->line += has_end;
    return has_end;
}

static rf_status take_field(csv *c, bool *is_last)
{
    size_t first_line = c->line;
    bool is_quoted = take_if(&c->text, '"');
    for (c->field.count = 0;;) {
        if (is_quoted && !c->text.left)
            return rf_fail(c->err, RF_ERR_CORRUPT, "a quote on line %zu is never closed",
                           first_line);
        if (!is_quoted &&
            ((*is_last = !c->text.left || take_line_end(c)) || take_if(&c->text, c->separator)))
            break;
        uint8_t next = rf_take_u8(&c->text);
        c->line += next == '\n';
        if (!next)
            return rf_fail(c->err, RF_ERR_FORMAT, "line %zu has a zero byte: save it as UTF-8",
                           c->line);
        if (is_quoted && next == '"' && !take_if(&c->text, '"'))
            is_quoted = false;
        else if (!RF_VEC_APPEND(c->field, &next, 1))
            return rf_no_memory(c->err);
    }
    return RF_VEC_APPEND(c->field, "", 1) ? RF_OK : rf_no_memory(c->err);
}

/* A column with no name, such as pandas's index, is not kept. */
static rf_status read_header(csv *c, json_t *table)
{
    for (bool is_last = false; !is_last;) {
        RF_TRY(take_field(c, &is_last));
        RF_TRY(check_size(c->columns.count + 1, 1, c->err));
        const char *name = c->field.items ? (const char *)c->field.items : "";
        name += strspn(name, " ");
        if (json_object_get(table, name))
            return rf_fail(c->err, RF_ERR_CORRUPT, "two columns are named '%s'", name);
        json_t *values = *name ? json_array() : NULL;
        if ((*name && json_object_set_new_nocheck(table, name, values) != 0) ||
            !RF_VEC_APPEND(c->columns, &values, 1))
            return rf_no_memory(c->err);
    }
    return RF_OK;
}

static rf_status read_row(csv *c)
{
    size_t fields = 0, line = c->line;
    for (bool is_last = false; !is_last; fields++) {
        RF_TRY(take_field(c, &is_last));
        json_t *values = fields < c->columns.count ? c->columns.items[fields] : NULL;
        if (values &&
            json_array_append_new(values, json_string_nocheck((char *)c->field.items)) != 0)
            return rf_no_memory(c->err);
    }
    if (fields == c->columns.count)
        return RF_OK;
    return rf_fail(c->err, RF_ERR_CORRUPT,
                   "line %zu has %zu fields, but the header has %zu: is a text not in quotes?",
                   line, fields, c->columns.count);
}

typedef enum field_kind {
    EMPTY,
    BOOLEAN,
    INTEGER,
    REAL,
    TEXT
} field_kind;

/* Digits that no number would have, as in "007" or past 64 bits, are a name. */
static field_kind kind_of(const char *field, int64_t *integer, double *real)
{
    field += strspn(field, " ");
    if (!*field)
        return EMPTY;
    if ((*integer = strcasecmp(field, "true") == 0) || strcasecmp(field, "false") == 0)
        return BOOLEAN;
    const char *digits = field + (*field == '-');
    if (!*digits || digits[strspn(digits, "0123456789")])
        return !digits[strspn(digits, "0123456789.eE+-")] && rf_parse_number(field, real) ? REAL
               : strcasecmp(field, "nan") == 0                                            ? EMPTY
                                                                                          : TEXT;
    errno = 0;
    *real = (double)(*integer = strtoll(field, NULL, 10));
    return errno || (*digits == '0' && digits[1]) ? TEXT : INTEGER;
}

/* False if memory ran out. */
static bool give_types(json_t *values)
{
    field_kind all = EMPTY;
    int64_t integer = 0;
    double real = 0;
    for (size_t i = 0; all != TEXT && i < json_array_size(values); i++) {
        field_kind own = kind_of(json_string_value(json_array_get(values, i)), &integer, &real);
        if (own != EMPTY && all != EMPTY && (own == BOOLEAN) != (all == BOOLEAN))
            own = TEXT;
        all = own > all ? own : all;
    }
    for (size_t i = 0; all != TEXT && all != EMPTY && i < json_array_size(values); i++) {
        field_kind own = kind_of(json_string_value(json_array_get(values, i)), &integer, &real);
        json_t *value = own == EMPTY     ? json_null()
                        : all == BOOLEAN ? json_boolean(integer)
                        : all == INTEGER ? json_integer(integer)
                                         : json_real(real);
        if (json_array_set_new(values, i, value) != 0)
            return false;
    }
    return true;
}

static rf_status read_csv(csv *c, json_t *table)
{
    while (take_line_end(c))
        ;
    c->separator = find_separator(c->text);
    RF_TRY(read_header(c, table));
    for (size_t rows = 1; c->text.left;) {
        if (take_line_end(c))
            continue;
        RF_TRY(check_size(c->columns.count, rows++, c->err));
        RF_TRY(read_row(c));
    }
    for (size_t i = 0; i < c->columns.count; i++)
        if (!give_types(c->columns.items[i]))
            return rf_no_memory(c->err);
    return RF_OK;
}

rf_status rf_csv_parse(rf_cursor text, json_t **out, rf_error *err)
{
    csv c = {.text = text, .line = 1, .err = err};
    json_t *table = json_object();
    rf_skip_byte_order_mark(&c.text);
    rf_status status = table ? read_csv(&c, table) : rf_no_memory(err);
    rf_free(c.field.items);
    rf_free((void *)c.columns.items);
    return end_table(table, status, out);
}

static bool pad_with_nulls(json_t *values, size_t rows)
{
    while (json_array_size(values) < rows)
        if (json_array_append_new(values, json_null()) != 0)
            return false;
    return true;
}

static rf_status add_object(json_t *table, json_t *object, size_t row, rf_error *err)
{
    if (!json_is_object(object))
        return rf_fail(err, RF_ERR_CORRUPT, "it is no object");
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        const char *name = json_object_iter_key(at);
        json_t *values = json_object_get(table, name);
        RF_TRY(check_size(json_object_size(table) + !values, row + 1, err));
        if ((!values && json_object_set_new_nocheck(table, name, values = json_array()) != 0) ||
            !pad_with_nulls(values, row))
            return rf_no_memory(err);
        if (json_array_size(values) == row &&
            json_array_append(values, json_object_iter_value(at)) != 0)
            return rf_no_memory(err);
    }
    return RF_OK;
}

static bool is_blank(const uint8_t *line, size_t size)
{
    while (size && line[size - 1] && strchr(" \t\r", line[size - 1]))
        size--;
    return !size;
}

static rf_status read_lines(rf_cursor text, json_t *table, rf_error *err)
{
    size_t rows = 0;
    for (size_t number = 1; text.left; number++) {
        const uint8_t *end = memchr(text.at, '\n', text.left);
        size_t size = end ? (size_t)(end - text.at) : text.left;
        const uint8_t *line = rf_take(&text, size + (end != NULL));
        if (is_blank(line, size))
            continue;
        json_t *object = NULL;
        rf_status status = rf_json_parse(line, size, &object, err);
        if (status == RF_OK)
            status = add_object(table, object, rows++, err);
        json_decref(object);
        if (status != RF_OK) {
            rf_error_prefix(err, "line %zu", number);
            return status;
        }
    }
    RF_TRY(check_size(json_object_size(table), rows, err));
    for (void *at = json_object_iter(table); at; at = json_object_iter_next(table, at))
        if (!pad_with_nulls(json_object_iter_value(at), rows))
            return rf_no_memory(err);
    return RF_OK;
}

rf_status rf_json_lines_parse(rf_cursor text, json_t **out, rf_error *err)
{
    json_t *table = json_object();
    rf_skip_byte_order_mark(&text);
    return end_table(table, table ? read_lines(text, table, err) : rf_no_memory(err), out);
}
