/* A tar file is a header and then the data for each member, in blocks. POSIX's and GNU's extensions
 * are members that give the next one a longer name or size. libarchive reads them all, but does not
 * say where a member's data lies. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/limits.h"
#include "format/archive/archive.h"
#include "io/window.h"
#include "os/path.h"

#define BLOCK_BYTES 512
#define MOST_EXTENSION_BYTES RF_MIB(1)

typedef struct header {
    char name[100], mode[8], owner[8], group[8];
    uint8_t size[12], time[12], checksum[8];
    char type, link[100], magic[8], unused[80], prefix[155], padding[12];
} header;

_Static_assert(sizeof(header) == BLOCK_BYTES, "a header is one block");

typedef struct scanner {
    rf_window_reader window;
    rf_byte_vec *out;
    rf_error *err;
    /* Of the next member, from an extension. */
    rf_path name;
    uint64_t size; /* UINT64_MAX if there is none */
} scanner;

/* In octal, or with the first bit set in base 256. */
static uint64_t number_in(const uint8_t *field, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 1; *field == 0x80 && i < size; i++)
        value = rf_add(rf_mul(value, 256), field[i]);
    for (size_t i = 0; *field != 0x80 && i < size && field[i]; i++)
        if (field[i] != ' ')
            value = rf_add(rf_mul(value, 8), (uint8_t)(field[i] - '0'));
    return value;
}

/* Of its bytes, with spaces in the place of the checksum. */
static uint64_t sum_of(const header *h)
{
    uint64_t sum = sizeof h->checksum * ' ';
    for (size_t i = 0; i < sizeof *h; i++)
        sum += ((const uint8_t *)h)[i];
    for (size_t i = 0; i < sizeof h->checksum; i++)
        sum -= h->checksum[i];
    return sum;
}

static uint64_t take_decimal(rf_cursor *c)
{
    uint64_t value = 0;
    while (c->left && *c->at >= '0' && *c->at <= '9')
        value = rf_add(rf_mul(value, 10), (uint64_t)(rf_take_u8(c) - '0'));
    return value;
}

static bool take_key(rf_cursor *record, const char *key)
{
    rf_cursor rest = *record;
    bool is_there = rf_take_magic(&rest, key);
    *record = is_there ? rest : *record;
    return is_there;
}

static rf_status set_name(scanner *s, rf_cursor name)
{
    s->name = rf_path_of("%.*s", (int)name.left, name.left ? (const char *)name.at : "");
    return *s->name.chars
               ? RF_OK
               : rf_fail(s->err, RF_ERR_UNSUPPORTED, "a member's name is empty or too long");
}

static rf_status refuse_sparse(const scanner *s)
{
    return rf_fail(s->err, RF_ERR_UNSUPPORTED, "it has a sparse member: pack it without --sparse");
}

/* Each record is "LENGTH KEY=VALUE\n", of that length in all. */
static rf_status read_pax(scanner *s, rf_cursor records)
{
    while (records.left) {
        rf_cursor length = records, record = rf_take_cursor(&records, take_decimal(&length));
        if (!record.left)
            return rf_fail(s->err, RF_ERR_CORRUPT, "an extended header is damaged");
        record.left--;
        take_decimal(&record);
        if (take_key(&record, " path="))
            RF_TRY(set_name(s, record));
        else if (take_key(&record, " size="))
            s->size = take_decimal(&record);
        else if (take_key(&record, " GNU.sparse."))
            return refuse_sparse(s);
    }
    return RF_OK;
}

static rf_status add_member(scanner *s, const header *h, uint64_t offset, uint64_t size)
{
    bool has_prefix = memcmp(h->magic, "ustar", sizeof "ustar") == 0 && *h->prefix;
    rf_path name = *s->name.chars
                       ? s->name
                       : rf_path_of("%.*s%s%.*s", has_prefix ? (int)sizeof h->prefix : 0, h->prefix,
                                    has_prefix ? "/" : "", (int)sizeof h->name, h->name);
    *s->name.chars = '\0';
    s->size = UINT64_MAX;
    if (h->type == 'S')
        return refuse_sparse(s);
    /* To pass over one would lose a file, and nothing would show it. */
    if (h->type == '1' || h->type == '2')
        return rf_fail(s->err, RF_ERR_UNSUPPORTED,
                       "its member %s is a link: pack it with --dereference --hard-dereference",
                       name.chars);
    if ((h->type && h->type != '0' && h->type != '7') || rf_path_has_suffix(name.chars, "/"))
        return RF_OK;
    if (s->out->count > RF_MAX_INDEX_BYTES)
        return rf_fail(s->err, RF_ERR_UNSUPPORTED, "its index would take more than 512 MiB");
    return rf_archive_index_add(
               s->out, (rf_archive_member){.offset = offset, .size = size, .path = name.chars})
               ? RF_OK
               : rf_no_memory(s->err);
}

static rf_status read_extension(scanner *s, char type, uint64_t offset, uint64_t size)
{
    rf_cursor data;
    if (size > MOST_EXTENSION_BYTES)
        return rf_fail(s->err, RF_ERR_UNSUPPORTED, "an extended header is over 1 MiB");
    RF_TRY(rf_window_get(&s->window, offset, size, &data, s->err));
    return type == 'x' ? read_pax(s, data) : set_name(s, data);
}

/* RF_ABSENT if the file ends before the block of zeros that ends an archive. */
static rf_status read_members(scanner *s)
{
    for (uint64_t offset = 0;;) {
        rf_cursor block;
        header h;
        RF_TRY(rf_window_get(&s->window, offset, sizeof h, &block, s->err));
        memcpy(&h, block.at, sizeof h);
        uint64_t checksum = number_in(h.checksum, sizeof h.checksum);
        if (!checksum && sum_of(&h) == sizeof h.checksum * ' ')
            return RF_OK;
        if (checksum != sum_of(&h))
            return rf_fail(s->err, RF_ERR_CORRUPT, "the tar header at byte %" PRIu64 " is damaged",
                           offset);
        bool is_extension = h.type == 'x' || h.type == 'L';
        uint64_t size =
            is_extension || s->size == UINT64_MAX ? number_in(h.size, sizeof h.size) : s->size;
        offset += sizeof h;
        if (!rf_within(offset, size, s->window.source->size))
            return RF_ABSENT;
        RF_TRY(is_extension ? read_extension(s, h.type, offset, size)
                            : add_member(s, &h, offset, size));
        offset += rf_round_up(size, BLOCK_BYTES);
    }
}

rf_status rf_tar_scan(rf_index_reader *reader, const rf_source *source, rf_byte_vec *out,
                      rf_error *err)
{
    scanner s = {
        .window = {.reader = reader, .source = source}, .out = out, .err = err, .size = UINT64_MAX};
    rf_status status = read_members(&s);
    rf_window_end(&s.window);
    if (status == RF_ABSENT)
        return rf_fail(err, RF_ERR_TRUNCATED, "the tar file has no end: was it downloaded whole?");
    return status;
}
