/* Options go from Python to C by name: a dict, and a table with a row for each field of the struct.
 * A field's C type chooses how its value is read. None, or no entry, leaves it as it is. */
#ifndef FIELDS_H
#define FIELDS_H

#include "native.h"

typedef struct field field;
/* As a converter for PyArg_ParseTuple: 0, with an exception, if it fails. */
typedef int field_reader(PyObject *value, const field *field, void *options);

struct field {
    const char *name;
    field_reader *read;
    size_t offset;
    uint64_t bit;                       /* of a flag */
    size_t count_offset, item_bytes;    /* of packed numbers; an offset of 0 if there is no count */
    int (*convert)(PyObject *, void *); /* of a list that the reader allocates */
    const field *fields;                /* of structs that it allocates */
};

field_reader read_bool, read_u32, read_i32, read_u64, read_double, read_text, read_object,
    read_flag, read_packed, read_list, read_nested, read_each;

// clang-format off
#define MEMBER(type, member) (((type *)NULL)->member)
/* Text is str or bytes, and a void pointer gets the object itself. Both are borrowed from the dict. */
#define FIELD(type, member)                                                                        \
    {.name = #member, .offset = offsetof(type, member),                                            \
     .read = _Generic(MEMBER(type, member), bool: read_bool, uint32_t: read_u32, int32_t: read_i32, \
                      uint64_t: read_u64, double: read_double, const char *: read_text,            \
                      void *: read_object)}
/* A bit of its `flags`. */
#define FLAG(type, key, flag)                                                                      \
    {.name = (key), .read = read_flag, .offset = offsetof(type, flags), .bit = (flag)}
/* Numbers, from bytes, with the member that counts them. */
#define COUNTED(type, member, count)                                                               \
    {.name = #member, .read = read_packed, .offset = offsetof(type, member),                       \
     .count_offset = offsetof(type, count), .item_bytes = sizeof *MEMBER(type, member)}
#define PACKED(type, member) {.name = #member, .read = read_packed, .offset = offsetof(type, member)}
/* A pointer to a struct with a `struct_size`, from a dict. */
#define NESTED(type, member, table)                                                                \
    {.name = #member, .read = read_nested, .offset = offsetof(type, member),                       \
     .item_bytes = sizeof *MEMBER(type, member), .fields = (table)}
/* A pointer to structs, from a tuple of dicts. A zeroed one ends them, and lacks its first field. */
#define EACH(type, member, table)                                                                  \
    {.name = #member, .read = read_each, .offset = offsetof(type, member),                         \
     .item_bytes = sizeof *MEMBER(type, member), .fields = (table)}
/* By as_names or the like. */
#define LIST(type, member, converter)                                                              \
    {.name = #member, .read = read_list, .offset = offsetof(type, member),                         \
     .convert = (converter)}
#define END_OF_FIELDS {.name = NULL}
// clang-format on

/* A key that has no row is an error. Call free_fields afterwards, also if this fails. */
bool read_fields(PyObject *dict, const field *fields, void *options);
void free_fields(const field *fields, void *options);

/* geometry.c */
extern const field geometry_fields[];

/* The other way, for a report whose fields are all uint64_t or double. */
PyObject *dict_of_fields(const field *fields, const void *report);

#endif
