/* The IDL that ROS 2 generates, or takes in place of .msg text: structs and typedefs in modules. */
#include <ctype.h>

#include "format/message/encodings.h"
#include "format/wire/protobuf.h"

#define MOST_ALIASES 4096

typedef struct alias {
    rf_cursor name;
    rf_message_field field;
} alias;

typedef struct parser {
    rf_cursor text, token; /* the second is empty at the end */
    rf_cursor package;     /* the outermost module */
    RF_VEC(alias) aliases;
    rf_message_schema *schema;
    rf_error *err;
} parser;

static const struct {
    const char *name;
    rf_dtype dtype, if_unsigned;
} primitives[] = {{"boolean", RF_BOOL, 0},       {"octet", RF_UINT8, 0},
                  {"char", RF_UINT8, 0},         {"short", RF_INT16, RF_UINT16},
                  {"long", RF_INT32, RF_UINT32}, {"float", RF_FLOAT32, 0},
                  {"double", RF_FLOAT64, 0},     {"string", RF_STRING, 0}};

static bool begins_with(rf_cursor text, const char *start)
{
    return rf_take_magic(&text, start);
}

static void pass(rf_cursor *text, const char *end)
{
    while (text->left && !begins_with(*text, end))
        rf_take(text, 1);
    rf_take(text, rf_min(strlen(end), text->left));
}

/* A recorder puts a line of "=" and a line "IDL: NAME" before each file. */
static void pass_blanks(rf_cursor *text)
{
    while (text->left) {
        if (begins_with(*text, "/*"))
            pass(text, "*/");
        else if (*text->at == '#' || begins_with(*text, "//") || begins_with(*text, "==") ||
                 begins_with(*text, "IDL: "))
            pass(text, "\n");
        else if (isspace(*text->at))
            rf_take(text, 1);
        else
            return;
    }
}

static bool is_in_word(uint8_t c)
{
    return isalnum(c) || c == '_' || c == ':';
}

/* Gives the token at hand, and finds the next: a word, a quoted text or one sign. */
static rf_cursor take(parser *p)
{
    rf_cursor taken = p->token;
    pass_blanks(&p->text);
    const uint8_t *at = p->text.at;
    size_t left = p->text.left, length = 1;
    if (left && (*at == '"' || *at == '\'')) {
        while (length < left && at[length] != *at)
            length += at[length] == '\\' ? 2 : 1;
        length++;
    }
    while (length < left && is_in_word(*at) && is_in_word(at[length]))
        length++;
    p->token = rf_take_cursor(&p->text, rf_min(length, left));
    return taken;
}

static bool take_if(parser *p, const char *token)
{
    bool is_there = p->token.left && rf_pb_equals(p->token, token);
    if (is_there)
        take(p);
    return is_there;
}

static void pass_tokens(parser *p, const char *last)
{
    while (p->token.left && !take_if(p, last))
        take(p);
}

/* Such as "@default (value=0)". None changes plain CDR. */
static void pass_annotations(parser *p)
{
    while (take_if(p, "@")) {
        take(p);
        if (take_if(p, "("))
            pass_tokens(p, ")");
    }
}

static rf_status not_understood(const parser *p)
{
    return rf_fail(p->err, RF_ERR_UNSUPPORTED, "its IDL is not understood at '%.*s'",
                   (int)rf_min(p->token.left, 32), p->token.left ? (const char *)p->token.at : "");
}

static rf_status expect(parser *p, const char *token)
{
    return take_if(p, token) ? RF_OK : not_understood(p);
}

/* "package::msg::Name" as "package/Name". One with no package is in the module's own. */
static char *full_name(const parser *p, rf_cursor scoped)
{
    char *name = rf_text_of(scoped), *package = rf_text_of(p->package), *whole = NULL;
    if (name && package) {
        const char *last = strrchr(name, ':'), *first = last ? name + strspn(name, ":") : package;
        whole = rf_format("%.*s/%s", (int)strcspn(first, ":"), first, last ? last + 1 : name);
    }
    rf_free(name);
    rf_free(package);
    return whole;
}

static rf_dtype take_primitive(parser *p)
{
    bool is_unsigned = take_if(p, "unsigned");
    for (size_t i = 0; i < RF_COUNT_OF(primitives); i++) {
        if (!take_if(p, primitives[i].name))
            continue;
        if (primitives[i].dtype == RF_INT32 && take_if(p, "long"))
            return is_unsigned ? RF_UINT64 : RF_INT64;
        return is_unsigned ? primitives[i].if_unsigned : primitives[i].dtype;
    }
    for (rf_dtype dtype = RF_BOOL; dtype <= RF_FLOAT64; dtype++)
        if (take_if(p, rf_dtype_name(dtype)))
            return dtype;
    return 0;
}

static rf_status take_element(parser *p, rf_message_field *out)
{
    *out = (rf_message_field){.dtype = take_primitive(p), .type_name = "", .length = RF_ANY_LENGTH};
    rf_cursor name = out->dtype ? (rf_cursor){0} : take(p);
    if (take_if(p, "<")) /* a string's bound */
        pass_tokens(p, ">");
    if (out->dtype)
        return RF_OK;
    for (size_t i = p->aliases.count; i--;) {
        const alias *a = &p->aliases.items[i];
        if (name.left && a->name.left == name.left && memcmp(a->name.at, name.at, name.left) == 0) {
            *out = a->field;
            return RF_OK;
        }
    }
    out->type_name = rf_names_add(&p->schema->texts, full_name(p, name));
    return out->type_name ? RF_OK : rf_no_memory(p->err);
}

static rf_status make_list(const parser *p, rf_message_field *field, uint64_t length)
{
    if (field->is_list)
        return rf_fail(p->err, RF_ERR_UNSUPPORTED, "its IDL has a list of lists");
    field->is_list = true;
    field->length = length;
    return RF_OK;
}

/* "TYPE name;", where the type may be a sequence, and the name may have an array's length. */
static rf_status take_declaration(parser *p, alias *out)
{
    bool is_sequence = take_if(p, "sequence") && take_if(p, "<");
    RF_TRY(take_element(p, &out->field));
    if (is_sequence) {
        pass_tokens(p, ">");
        RF_TRY(make_list(p, &out->field, RF_ANY_LENGTH));
    }
    out->name = take(p);
    if (take_if(p, "[")) {
        uint64_t length = 0;
        for (; p->token.left && isdigit(*p->token.at); rf_take(&p->token, 1))
            length = rf_min(length * 10 + (uint64_t)(*p->token.at - '0'), UINT32_MAX);
        if (take(p).left || !length)
            return not_understood(p);
        RF_TRY(make_list(p, &out->field, length));
        RF_TRY(expect(p, "]"));
    }
    return expect(p, ";");
}

static rf_status take_struct(parser *p)
{
    RF_TRY(rf_schema_add_type(p->schema, full_name(p, take(p)), p->err));
    RF_TRY(expect(p, "{"));
    while (!take_if(p, "}")) {
        alias member;
        pass_annotations(p);
        RF_TRY(take_declaration(p, &member));
        /* It stands for the byte that an empty message has anyway. */
        if (!rf_pb_equals(member.name, "structure_needs_at_least_one_member"))
            RF_TRY(rf_schema_add_field(p->schema, rf_text_of(member.name), member.field, p->err));
    }
    return expect(p, ";");
}

static rf_status take_typedef(parser *p)
{
    alias own;
    RF_TRY(take_declaration(p, &own));
    if (p->aliases.count == MOST_ALIASES)
        return rf_fail(p->err, RF_ERR_UNSUPPORTED, "its IDL has over 4,096 typedefs");
    return RF_VEC_APPEND(p->aliases, &own, 1) ? RF_OK : rf_no_memory(p->err);
}

static rf_status take_definitions(parser *p)
{
    for (size_t depth = 0; pass_annotations(p), p->token.left;) {
        if (take_if(p, "module")) {
            rf_cursor name = take(p);
            p->package = depth++ ? p->package : name;
            RF_TRY(expect(p, "{"));
        } else if (depth && take_if(p, "}")) {
            depth--;
            RF_TRY(expect(p, ";"));
        } else if (take_if(p, "const")) {
            pass_tokens(p, ";");
        } else if (take_if(p, "typedef")) {
            RF_TRY(take_typedef(p));
        } else {
            RF_TRY(expect(p, "struct"));
            RF_TRY(take_struct(p));
        }
    }
    return RF_OK;
}

rf_status rf_ros_parse_idl(rf_cursor text, rf_message_schema *out, rf_error *err)
{
    parser p = {.text = text, .schema = out, .err = err};
    take(&p);
    rf_status status = take_definitions(&p);
    rf_free(p.aliases.items);
    return status;
}
