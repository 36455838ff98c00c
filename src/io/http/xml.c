#include "io/http/xml.h"

#include <expat.h>
#include <limits.h>

#include "base/vec.h"

typedef struct reader {
    XML_Parser parser;
    RF_VEC(char) text;
    rf_xml_fn *take;
    void *user;
    rf_status status;
    rf_error *err;
} reader;

static void on_start(void *user, const char *name, const char **attributes)
{
    ((reader *)user)->text.count = 0;
}

static void on_text(void *user, const char *text, int length)
{
    reader *r = user;
    if (r->status == RF_OK && !RF_VEC_APPEND(r->text, text, (size_t)length))
        r->status = rf_no_memory(r->err);
}

static void on_end(void *user, const char *name)
{
    reader *r = user;
    on_text(r, "", 1);
    if (r->status == RF_OK)
        r->status = r->take(r->user, name, r->text.items, r->err);
    r->text.count = 0;
}

/* Entities could make a small reply fill the memory. */
static void on_doctype(void *user, const char *name, const char *system, const char *public,
                       int has_subset)
{
    XML_StopParser(((reader *)user)->parser, XML_FALSE);
}

rf_status rf_xml_read(const char *xml, size_t size, rf_xml_fn *take, void *user, rf_error *err)
{
    reader r = {.parser = XML_ParserCreate(NULL), .take = take, .user = user, .err = err};
    if (!r.parser)
        return rf_no_memory(err);
    XML_SetUserData(r.parser, &r);
    XML_SetElementHandler(r.parser, on_start, on_end);
    XML_SetCharacterDataHandler(r.parser, on_text);
    XML_SetStartDoctypeDeclHandler(r.parser, on_doctype);
    if (XML_Parse(r.parser, xml, (int)rf_min(size, INT_MAX), XML_TRUE) != XML_STATUS_OK &&
        r.status == RF_OK)
        r.status = rf_fail(err, RF_ERR_IO, "the server's reply is not the XML that was expected");
    XML_ParserFree(r.parser);
    rf_free(r.text.items);
    return r.status;
}

typedef struct search {
    const char *name;
    char *found;
} search;

static rf_status take_if_wanted(void *user, const char *name, const char *text, rf_error *err)
{
    search *s = user;
    if (!s->found && strcmp(name, s->name) == 0)
        s->found = rf_strdup(text);
    return RF_OK;
}

char *rf_xml_find(const char *xml, size_t size, const char *name)
{
    search s = {.name = name};
    (void)rf_xml_read(xml, size, take_if_wanted, &s, NULL);
    return s.found;
}
