#include <stdlib.h>

#include "format/hdf5/structures.h"

typedef struct lister {
    rf_h5_reader r;
    uint64_t address;
    rf_h5_attributes *out;
} lister;

void rf_h5_attributes_free(rf_h5_attributes *attributes)
{
    for (size_t i = 0; i < attributes->count; i++) {
        rf_free(attributes->items[i].name);
        rf_column_release(attributes->items[i].array.column);
    }
    rf_free(attributes->items);
    *attributes = (rf_h5_attributes){0};
}

static rf_status add_attribute(const lister *l, const rf_h5_message *message)
{
    const char *name;
    rf_h5_array array = {0};
    rf_status status = rf_h5_parse_attribute(&l->r, message, &name, &array);
    l->out->has_unsupported |= status == RF_ERR_UNSUPPORTED;
    if (status != RF_OK)
        return status == RF_ERR_UNSUPPORTED ? RF_OK : status;
    rf_h5_attribute *slot = RF_VEC_PUSH(*l->out);
    if (!slot) {
        rf_column_release(array.column);
        return rf_no_memory(l->r.err);
    }
    *slot = (rf_h5_attribute){rf_strdup(name), array};
    return slot->name ? RF_OK : rf_no_memory(l->r.err);
}

static rf_status list(void *user, size_t step, rf_error *err)
{
    const lister *l = user;
    rf_h5_messages messages = {0};
    rf_status status = rf_h5_read_object(&l->r, l->address, &messages);
    if (status == RF_OK)
        status = rf_h5_add_dense(&l->r, RF_H5_MSG_ATTRIBUTE_INFO, &messages);
    for (size_t i = 0; status == RF_OK && i < messages.count; i++)
        if (messages.items[i].type == RF_H5_MSG_ATTRIBUTE)
            status = add_attribute(l, &messages.items[i]);
    rf_free(messages.items);
    if (status != RF_OK)
        rf_h5_attributes_free(l->out);
    return status;
}

static int by_name(const void *a, const void *b)
{
    return rf_natural_compare(((const rf_h5_attribute *)a)->name,
                              ((const rf_h5_attribute *)b)->name);
}

rf_status rf_h5_list_attributes(rf_index_reader *index, const rf_h5_file *file, const rf_h5_node *node,
                                rf_h5_attributes *out, rf_error *err)
{
    *out = (rf_h5_attributes){0};
    lister l = {{&file->h5, index, err}, node->address, out};
    RF_TRY(rf_index_run(index, list, &l, 1, err));
    if (out->count)
        qsort(out->items, out->count, sizeof *out->items, by_name);
    return RF_OK;
}
