/* The parsers of HDF5's structures, after "HDF5 File Format Specification Version 3.0". All that
 * take an rf_index_reader are restartable (io/index.h). */
#ifndef RF_FORMAT_HDF5_STRUCTURES_H
#define RF_FORMAT_HDF5_STRUCTURES_H

#include "column/chunked.h"
#include "format/hdf5/hdf5.h"

#define RF_H5_NOWHERE UINT64_MAX /* the undefined address, and the unlimited length */
#define RF_H5_CHECKSUM_BYTES 4

typedef struct rf_h5_reader {
    const rf_h5 *h5;
    rf_index_reader *index;
    rf_error *err;
} rf_h5_reader;

/* A field of 1 to 8 bytes in which all ones means RF_H5_NOWHERE. */
static inline uint64_t rf_h5_take_wide(rf_cursor *c, size_t bytes)
{
    uint64_t value = rf_take_le(c, bytes);
    return value == (bytes < 8 ? ~(UINT64_MAX << 8 * bytes) : UINT64_MAX) ? RF_H5_NOWHERE : value;
}

static inline uint64_t rf_h5_take_address(const rf_h5_reader *r, rf_cursor *c)
{
    return rf_h5_take_wide(c, r->h5->address_bytes);
}

static inline uint64_t rf_h5_take_length(const rf_h5_reader *r, rf_cursor *c)
{
    return rf_take_le(c, r->h5->length_bytes);
}

#define rf_h5_damaged(r, what) rf_fail((r)->err, RF_ERR_CORRUPT, "%s is damaged", what)
#define rf_h5_unsupported(r, format, ...)                                                          \
    rf_fail((r)->err, RF_ERR_UNSUPPORTED, "it uses " format ", which is not supported", __VA_ARGS__)

/* A walk that visits more nodes than this is going in circles. */
static inline uint64_t rf_h5_most_nodes(const rf_h5 *h5)
{
    return h5->source->size / 8;
}

/* read.c */
/* Bytes that begin with `magic`, which may be "". The cursor stands after it. */
rf_status rf_h5_read(const rf_h5_reader *r, uint64_t address, uint64_t size, const char *magic,
                     rf_cursor *out);
/* The same for bytes that a checksum follows. */
rf_status rf_h5_read_summed(const rf_h5_reader *r, uint64_t address, uint64_t size,
                            const char *magic, rf_cursor *out);
/* For a checksum at the end of the bytes it covers, or among them and then taken as zeros. */
bool rf_h5_checksum_passes(const uint8_t *data, size_t size, size_t at);

/* superblock.c. Fills in all of `h5` but its source and id. */
rf_status rf_h5_read_superblock(rf_h5 *h5, rf_index_reader *index, uint64_t *root, rf_error *err);

/* object.c */
enum rf_h5_message_type {
    RF_H5_MSG_DATASPACE = 0x01,
    RF_H5_MSG_LINK_INFO = 0x02,
    RF_H5_MSG_DATATYPE = 0x03,
    RF_H5_MSG_OLD_FILL = 0x04,
    RF_H5_MSG_FILL = 0x05,
    RF_H5_MSG_LINK = 0x06,
    RF_H5_MSG_EXTERNAL = 0x07,
    RF_H5_MSG_LAYOUT = 0x08,
    RF_H5_MSG_FILTERS = 0x0b,
    RF_H5_MSG_ATTRIBUTE = 0x0c,
    RF_H5_MSG_CONTINUATION = 0x10,
    RF_H5_MSG_SYMBOL_TABLE = 0x11,
    RF_H5_MSG_ATTRIBUTE_INFO = 0x15,
};

typedef struct rf_h5_message {
    uint16_t type;
    bool shared; /* the body only says where the real one is */
    rf_cursor body;
    uint64_t address; /* of the body */
} rf_h5_message;

typedef RF_VEC(rf_h5_message) rf_h5_messages;

/* The caller frees the list, whatever the result. */
rf_status rf_h5_read_object(const rf_h5_reader *r, uint64_t address, rf_h5_messages *out);
const rf_h5_message *rf_h5_find_message(const rf_h5_messages *messages, uint16_t type);
/* The body, from the object that holds it if it is shared. */
rf_status rf_h5_message_body(const rf_h5_reader *r, const rf_h5_message *message, rf_cursor *out);

/* btree2.c */
typedef struct rf_h5_btree2 {
    uint8_t type;
    uint16_t record_bytes, depth, root_records;
    uint64_t root;
    uint8_t count_bytes;                       /* of a child's number of records */
    uint8_t pointer_bytes[RF_MAX_NESTING + 1]; /* of a child's entry, by its parent's depth */
} rf_h5_btree2;

typedef rf_status rf_h5_visit_fn(void *user, rf_cursor record);
/* Negative if the wanted key comes before the record's, 0 if it is the same. */
typedef int rf_h5_compare_fn(const void *key, rf_cursor record);

rf_status rf_h5_btree2_open(const rf_h5_reader *r, uint64_t address, rf_h5_btree2 *out);
rf_status rf_h5_btree2_walk(const rf_h5_reader *r, const rf_h5_btree2 *tree, rf_h5_visit_fn *visit,
                            void *user);
/* RF_ABSENT if there is no such record. */
rf_status rf_h5_btree2_find(const rf_h5_reader *r, const rf_h5_btree2 *tree,
                            rf_h5_compare_fn *compare, const void *key, rf_cursor *record);

/* dense.c. Adds the links or attributes that a link or attribute info message keeps in a fractal
 * heap, as if they were the object's own messages. */
rf_status rf_h5_add_dense(const rf_h5_reader *r, uint16_t info_type, rf_h5_messages *messages);

/* group.c. The texts point into pinned bytes. */
typedef struct rf_h5_link {
    rf_cursor name;
    uint64_t address; /* RF_H5_NOWHERE unless it is a hard link */
    bool soft;
    rf_cursor target, target_file; /* the second only of an external link, which counts as soft */
} rf_h5_link;

typedef RF_VEC(rf_h5_link) rf_h5_links;

/* The caller frees the list, whatever the result. */
rf_status rf_h5_read_links(const rf_h5_reader *r, rf_h5_messages *group, rf_h5_links *out);

/* datatype.c */
/* A type, or a member of a compound one. */
typedef struct rf_h5_type {
    rf_element element; /* as stored: for a variable length, a reference to the global heap */
    rf_element_part part;
    rf_dtype variable; /* RF_STRING, RF_BYTES, that of a list's numbers, or 0 for a fixed size */
    char name[256];    /* "pose/x" in a compound type, and else empty */
    char problem[96];  /* why it cannot be read, if so */
} rf_h5_type;

typedef RF_VEC(rf_h5_type) rf_h5_types;

typedef struct rf_h5_space {
    rf_h5_extent extent;
    uint32_t rank; /* 1 for a scalar or null extent */
    uint64_t shape[RF_MAX_RANK], max_shape[RF_MAX_RANK];
} rf_h5_space;

/* Gives at least one. The caller frees the list, whatever the result. */
rf_status rf_h5_parse_type(const rf_h5_reader *r, rf_cursor c, rf_h5_types *out);
/* Sets the extent and the first axis even if the rank is not supported. */
rf_status rf_h5_parse_space(const rf_h5_reader *r, rf_cursor c, rf_h5_space *out);

/* array.c */
typedef struct rf_h5_member {
    char *name, *problem; /* the first is empty unless the array's type is compound */
    rf_h5_array array;    /* the extent and the rows are set also with a problem */
} rf_h5_member;

typedef RF_VEC(rf_h5_member) rf_h5_members;

/* Gives at least one. Free them whatever the result. */
rf_status rf_h5_parse_array(const rf_h5_reader *r, const rf_h5_messages *messages,
                            rf_h5_members *out);
void rf_h5_members_free(rf_h5_members *members);
rf_status rf_h5_parse_attribute(const rf_h5_reader *r, const rf_h5_message *message,
                                const char **name, rf_h5_array *out);

/* chunk_index.c */
typedef enum rf_h5_index_type {
    RF_H5_BTREE1 = 0,
    RF_H5_SINGLE = 1,
    RF_H5_IMPLICIT = 2,
    RF_H5_FIXED_ARRAY = 3,
    RF_H5_EXTENSIBLE_ARRAY = 4,
    RF_H5_BTREE2 = 5,
} rf_h5_index_type;

typedef struct rf_h5_chunking {
    rf_h5_index_type type;
    uint64_t address;
    bool plain_edges;     /* chunks that reach past the array's end skip the filters */
    bool single_filtered; /* then the next two are set */
    uint64_t single_bytes;
    uint32_t single_skipped;
} rf_h5_chunking;

rf_status rf_h5_chunk_store_create(const rf_h5_reader *r, const rf_h5_chunking *chunking,
                                   const rf_chunked_spec *spec, const rf_h5_space *space,
                                   rf_chunk_store **out);

/* chunk_arrays.c. Both leave the run of entries that holds `position` in the memo, or return
 * RF_ABSENT if that part of the array was never written. */
rf_status rf_h5_fixed_array_find(const rf_h5_reader *r, uint64_t address, uint64_t position,
                                 rf_chunk_memo *memo);
rf_status rf_h5_extensible_array_find(const rf_h5_reader *r, uint64_t address, uint64_t position,
                                      rf_chunk_memo *memo);

/* vlen.c. Takes over `references`, also when it fails. */
rf_status rf_h5_vlen_column_create(const rf_h5_reader *r, rf_dtype dtype, rf_column *references,
                                   rf_column **out);
/* An object of a global heap, pinned. */
rf_status rf_h5_heap_object(const rf_h5_reader *r, uint64_t collection, uint32_t number,
                            rf_cursor *out);

/* virtual.c: an array that is made of parts of others. */
typedef struct rf_h5_virtual rf_h5_virtual;

/* `layout` is the rest of its message. The spec has its type, shape and fill value. */
rf_status rf_h5_virtual_parse(const rf_h5_reader *r, rf_cursor layout, const rf_chunked_spec *spec,
                              rf_dtype variable, rf_h5_virtual **out);
void rf_h5_virtual_free(rf_h5_virtual *array);
/* False past the last. The file is "." for its own. */
bool rf_h5_virtual_source(const rf_h5_virtual *array, size_t index, const char **file,
                          const char **path);
/* With a column for each of those sources. */
rf_status rf_h5_virtual_column_create(const rf_h5_virtual *array, const char *name,
                                      rf_column *const *sources, rf_column **out, rf_error *err);

/* tree.c and links.c, which build the tree together. */
typedef struct rf_h5_walk {
    rf_h5_file *file;
    rf_index_reader *index;
    rf_path_filter filter;
    rf_error *err;
    RF_VEC(size_t) level; /* the nodes to read next */
    uint64_t most_nodes;
    bool has_lost_link;
} rf_h5_walk;

/* Adds a file and its root, which joins the next level. Takes over the source. */
rf_status rf_h5_add_home(rf_h5_walk *w, rf_source *source);
/* Links whose targets are in the tree become hard ones, and the next level. So do the roots of the
 * files that are needed. */
rf_status rf_h5_follow_links(rf_h5_walk *w);
/* Once the tree is whole: makes the virtual arrays, and says what has led nowhere. */
rf_status rf_h5_finish_links(rf_h5_walk *w);

#endif
