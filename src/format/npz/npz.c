#include "format/npz/npz.h"

#include "base/hash.h"
#include "column/derived.h"
#include "format/npz/npy.h"
#include "os/path.h"

typedef struct opening {
    rf_index_reader *index;
    rf_source *source;
    bool is_zip;
    rf_zip_entries entries;
    rf_stored_arrays *arrays;
} opening;

bool rf_npz_has_signature(rf_cursor head)
{
    return head.left >= 6 &&
           (memcmp(head.at, "PK\3\4", 4) == 0 || rf_take_magic(&head, RF_NPY_MAGIC));
}

static rf_status list_members(void *user, size_t step, rf_error *err)
{
    opening *o = user;
    rf_cursor head;
    RF_TRY(rf_index_get(o->index, o->source, 0, strlen(RF_NPY_MAGIC), &head, err));
    o->is_zip = !rf_take_magic(&head, RF_NPY_MAGIC);
    return o->is_zip ? rf_zip_list(o->index, o->source, &o->entries, err) : RF_OK;
}

static rf_status list_places(rf_index_reader *index, rf_source *fresh, rf_error *err)
{
    rf_stored_arrays arrays;
    rf_status status = rf_npz_open(index, fresh, &arrays, err);
    rf_stored_arrays_free(&arrays);
    return status;
}

/* A stored array that is saved again with more rows has the old ones where they were. */
static rf_status add_place(const rf_zip_member *member, const rf_npy_header *header,
                           const char *name, rf_error *err)
{
    const uint64_t parts[] = {member->offset + header->bytes, header->dtype, header->element_bytes,
                              header->is_swapped, member->is_deflated ? member->crc + 1ull : 0};
    uint64_t digest = rf_hash_text(header->rank, name);
    for (size_t i = 0; i < RF_COUNT_OF(parts); i++)
        digest = rf_hash_add(digest, parts[i]);
    for (uint32_t d = !header->is_fortran; d < header->rank; d++)
        digest = rf_hash_add(digest, header->shape[d]);
    return rf_source_add_place(member->source, list_places, digest,
                               header->rank ? header->shape[0] : 1, err);
}

/* Takes over a column of its single elements, of which the first axis changes fastest. */
static rf_status gather_fortran(rf_column *elements, const rf_npy_header *header, rf_column **out,
                                rf_error *err)
{
    uint64_t steps[RF_MAX_RANK];
    for (uint32_t d = 0; d < header->rank; d++)
        steps[d] = rf_product(header->shape, d);
    rf_status status =
        rf_gathered_column_create(elements, header->shape, steps, header->rank, out, err);
    rf_column_release(elements);
    return status;
}

static rf_status open_member(const opening *o, size_t i, rf_stored_array *array, rf_error *err)
{
    rf_zip_member member = {
        .source = NULL, .offset = 0, .stored_size = o->source->size, .size = o->source->size};
    if (o->is_zip)
        RF_TRY(rf_zip_member_open(o->index, o->source, &o->entries.items[i], &member, err));
    else
        member.source = rf_source_retain(o->source);
    uint8_t head[RF_NPY_MAX_HEADER];
    size_t size = rf_min(sizeof head, member.size);
    rf_npy_header header;
    rf_status status = rf_zip_member_head(&member, o->index, head, size, err);
    if (status == RF_OK)
        status = rf_npy_read_header(rf_cursor_over(head, size), &header, err);
    if (status == RF_OK)
        status = add_place(&member, &header, array->name, err);
    rf_column *column;
    if (status == RF_OK) {
        rf_npy_header stored = header;
        if (header.is_fortran) {
            stored.shape[0] = rf_product(header.shape, header.rank);
            stored.rank = 1;
        }
        status = rf_npy_column_create(&member, &stored, &column, err);
    }
    if (status != RF_OK) {
        rf_zip_member_close(&member);
        return status;
    }
    if (header.is_fortran)
        RF_TRY(gather_fortran(column, &header, &column, err));
    array->column = column;
    array->has_rows = header.rank > 0;
    array->rows = array->column->rows;
    return RF_OK;
}

static rf_status open_array(void *user, size_t i, rf_error *err)
{
    const opening *o = user;
    rf_stored_array *array = &o->arrays->items[i];
    rf_error own;
    rf_status status = open_member(o, i, array, &own);
    if (status == RF_ERR_UNSUPPORTED) {
        array->problem = rf_strdup(own.message);
        return array->problem ? RF_OK : rf_no_memory(err);
    }
    if (status < 0) {
        rf_error_prefix(&own, "array '%s'", array->name);
        rf_error_copy(err, &own);
    }
    return status;
}

static rf_status open_arrays(opening *o, rf_error *err)
{
    RF_TRY(rf_index_run(o->index, list_members, o, 1, err));
    bool has_arrays = !o->is_zip || rf_path_has_suffix(o->source->path, ".npz");
    for (size_t i = 0; !has_arrays && i < o->entries.count; i++)
        has_arrays = rf_path_has_suffix(o->entries.items[i].name, ".npy");
    if (!has_arrays)
        return RF_DECLINED;
    if (o->entries.count > RF_MAX_COLUMNS)
        return rf_fail(err, RF_ERR_UNSUPPORTED, "over %zu arrays are not supported",
                       RF_MAX_COLUMNS);
    for (size_t i = 0; i < (o->is_zip ? o->entries.count : 1); i++) {
        const char *name = o->is_zip ? o->entries.items[i].name : "arr_0";
        rf_stored_array *array = RF_VEC_PUSH(*o->arrays);
        if (array)
            *array = (rf_stored_array){
                .name =
                    rf_strndup(name, strlen(name) - (rf_path_has_suffix(name, ".npy") ? 4 : 0))};
        if (!array || !array->name)
            return rf_no_memory(err);
    }
    return rf_index_run(o->index, open_array, o, o->arrays->count, err);
}

rf_status rf_npz_open(rf_index_reader *index, rf_source *source, rf_stored_arrays *out,
                      rf_error *err)
{
    *out = (rf_stored_arrays){0};
    opening o = {.index = index, .source = source, .arrays = out};
    rf_status status = open_arrays(&o, err);
    rf_zip_entries_free(&o.entries);
    if (status != RF_OK)
        rf_error_name_file(err, source->path);
    return status;
}
