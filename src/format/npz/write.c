#include "format/npz/write.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>
#include <zlib.h>

#include "base/text.h"
#include "format/npz/npy.h"

#define ZIP64_VERSION 45
#define NAMES_ARE_UTF8 0x800
#define JANUARY_1980 0x21
#define CRC_AT 14

rf_status rf_spool_open(rf_spool *spool, const char *path, const char *member,
                        const rf_column *like, rf_error *err)
{
    *spool = (rf_spool){.like = *like,
                        .member = rf_format("%s.npy", member),
                        .path = rf_strdup(path),
                        .longest = 1};
    return spool->member && spool->path ? rf_out_open(&spool->out, path, err) : rf_no_memory(err);
}

void rf_spool_free(rf_spool *spool)
{
    (void)rf_out_close(&spool->out, NULL);
    rf_free(spool->member);
    rf_free(spool->path);
}

/* As its length and its UTF-32. */
static bool add_string(rf_spool *spool, rf_cursor text)
{
    uint64_t length = 0;
    rf_cursor rest = text;
    for (; rest.left; length++)
        rf_take_character(&rest);
    if (rest.failed || (text.left && !text.at[text.left - 1]))
        return false;
    rf_out_number(&spool->out, length, 8);
    while (text.left)
        rf_out_number(&spool->out, rf_take_character(&text), 4);
    spool->longest = rf_max(spool->longest, length);
    return true;
}

rf_status rf_spool_add(rf_spool *spool, rf_values values, rf_error *err)
{
    spool->rows += values.rows;
    if (!values.offsets && values.bytes) {
        spool->crc = (uint32_t)crc32_z(spool->crc, values.data, values.bytes);
        rf_out_write(&spool->out, values.data, values.bytes);
    }
    for (size_t i = 0;
         values.offsets && i < values.rows * rf_product(spool->like.shape, spool->like.ndim); i++)
        if (!add_string(spool, rf_cursor_over(values.data + values.offsets[i],
                                              values.offsets[i + 1] - values.offsets[i])))
            return rf_fail(err, RF_ERR_UNSUPPORTED,
                           "NumPy cannot hold a string that is not UTF-8, or that ends with a NUL");
    return rf_out_check(&spool->out, err);
}

typedef struct member {
    const rf_spool *spool;
    uint64_t offset, size;
    uint32_t crc;
} member;

static size_t make_header(const rf_spool *spool, rf_text *out)
{
    const rf_column *like = &spool->like;
    rf_text text = {0};
    if (like->is_variable)
        rf_text_add(&text, "{'descr': '<U%" PRIu64 "'", spool->longest);
    else
        rf_text_add(&text, "{'descr': '<%c%zu'", *rf_dtype_name(like->dtype),
                    rf_dtype_size(like->dtype));
    rf_text_add(&text, ", 'fortran_order': False, 'shape': (%" PRIu64 ",", spool->rows);
    for (uint32_t d = 0; d < like->ndim; d++)
        rf_text_add(&text, " %" PRIu64 ",", like->shape[d]);
    rf_text_add(&text, "), }");
    size_t size = rf_round_up(strlen(text.chars) + 11, 64);
    rf_text_add(out, RF_NPY_MAGIC "\x01...%-*s\n", (int)size - 11, text.chars);
    out->chars[7] = 0;
    memcpy(out->chars + 8, &(uint16_t){(uint16_t)(size - 10)}, 2);
    return size;
}

static rf_status copy_strings(rf_out *out, member *m, uint64_t count, rf_error *err)
{
    size_t width = m->spool->longest * 4;
    uint8_t *text = rf_malloc(width);
    FILE *file = text ? fopen(m->spool->path, "re") : NULL;
    bool ok = file;
    for (uint64_t i = 0, length; ok && i < count; i++) {
        memset(text, 0, width);
        ok = fread(&length, 8, 1, file) == 1 && length <= m->spool->longest &&
             fread(text, 4, length, file) == length;
        m->crc = (uint32_t)crc32_z(m->crc, text, width);
        rf_out_write(out, text, width);
    }
    rf_status status = ok     ? RF_OK
                       : text ? rf_fail_errno(err, errno, m->spool->path)
                              : rf_no_memory(err);
    if (file)
        fclose(file);
    rf_free(text);
    return status;
}

/* What a member's two headers have in common. Its sizes are always in a Zip64 field. */
static void write_description(rf_out *out, const member *m, size_t extra_bytes)
{
    rf_out_number(out, ZIP64_VERSION, 2);
    rf_out_number(out, NAMES_ARE_UTF8, 2);
    rf_out_number(out, 0, 4); /* stored, at midnight */
    rf_out_number(out, JANUARY_1980, 2);
    rf_out_number(out, m->crc, 4);
    rf_out_number(out, UINT64_MAX, 8);
    rf_out_number(out, strlen(m->spool->member), 2);
    rf_out_number(out, 4 + extra_bytes, 2);
}

static void write_name_and_sizes(rf_out *out, const member *m, size_t extra_bytes)
{
    rf_out_write(out, m->spool->member, strlen(m->spool->member));
    rf_out_number(out, 1, 2);
    rf_out_number(out, extra_bytes, 2);
    rf_out_write(out, (uint64_t[]){m->size, m->size, m->offset}, extra_bytes);
}

static rf_status write_member(rf_out *out, rf_spool *spool, member *m, rf_error *err)
{
    RF_TRY(rf_out_close(&spool->out, err));
    rf_text header = {0};
    size_t header_bytes = make_header(spool, &header);
    uint64_t count = spool->rows * rf_product(spool->like.shape, spool->like.ndim);
    uint64_t bytes =
        count * (spool->like.is_variable ? 4 * spool->longest : rf_dtype_size(spool->like.dtype));
    *m = (member){spool, out->size, header_bytes + bytes,
                  (uint32_t)crc32_z(0, (const uint8_t *)header.chars, header_bytes)};
    rf_out_write(out, "PK\3\4", 4);
    write_description(out, m, 16);
    write_name_and_sizes(out, m, 16);
    rf_out_write(out, header.chars, header_bytes);
    if (spool->like.is_variable) {
        RF_TRY(copy_strings(out, m, count, err));
    } else {
        rf_out_file(out, spool->path);
        m->crc = (uint32_t)crc32_combine(m->crc, spool->crc, (z_off_t)bytes);
    }
    rf_out_patch(out, m->offset + CRC_AT, &m->crc, sizeof m->crc);
    unlink(spool->path);
    return rf_out_check(out, err);
}

static void write_directory(rf_out *out, const member *members, size_t count)
{
    static const uint8_t no_comment_or_attributes[10];
    uint64_t start = out->size;
    for (const member *m = members; m < members + count; m++) {
        rf_out_write(out, "PK\1\2", 4);
        rf_out_number(out, ZIP64_VERSION, 2);
        write_description(out, m, 24);
        rf_out_write(out, no_comment_or_attributes, sizeof no_comment_or_attributes);
        rf_out_number(out, UINT32_MAX, 4);
        write_name_and_sizes(out, m, 24);
    }
    uint64_t end = out->size;
    rf_out_write(out, "PK\6\6", 4);
    rf_out_number(out, 44, 8);
    rf_out_write(out, (uint16_t[]){ZIP64_VERSION, ZIP64_VERSION}, 4);
    rf_out_write(out, (uint64_t[]){0, count, count, end - start, start}, 40);
    rf_out_write(out, "PK\6\7\0\0\0\0", 8);
    rf_out_number(out, end, 8);
    rf_out_number(out, 1, 4); /* disk */
    rf_out_write(out, "PK\5\6\0\0\0\0", 8);
    rf_out_write(out, (uint16_t[]){(uint16_t)count, (uint16_t)count}, 4);
    rf_out_number(out, end - start, 4);
    rf_out_number(out, rf_min(start, UINT32_MAX), 6); /* and no comment */
}

rf_status rf_npz_write(const char *path, rf_spool *const *spools, size_t count, rf_error *err)
{
    rf_out out;
    RF_TRY(rf_out_open(&out, path, err));
    member *members = rf_calloc(count, sizeof *members);
    rf_status status = members ? RF_OK : rf_no_memory(err);
    for (size_t i = 0; status == RF_OK && i < count; i++)
        status = write_member(&out, spools[i], &members[i], err);
    if (status == RF_OK)
        write_directory(&out, members, count);
    rf_free(members);
    rf_status closed = rf_out_close(&out, status == RF_OK ? err : NULL);
    return status == RF_OK ? closed : status;
}
