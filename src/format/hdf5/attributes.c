
#include "format/hdf5/structures.h"

typedef struct lister {
    rf_h5_reader r;
    uint64_t address;
    rf_attributes *out;
} lister;

static rf_status add_attribute(const lister *l, const rf_h5_message *message)
{
    const char *name;
    rf_h5_array array = {0};
    rf_status status = rf_h5_parse_attribute(&l->r, message, &name, &array);
    l->out->has_unsupported |= status == RF_ERR_UNSUPPORTED;
    if (status != RF_OK)
        return status == RF_ERR_UNSUPPORTED ? RF_OK : status;
    rf_stored_array value = {.name = (char *)name,
                             .column = array.column,
                             .has_rows = array.extent != RF_H5_SCALAR,
                             .rows = array.rows,
                             .place = array.place};
    status = rf_stored_arrays_copy(&l->out->values, value, l->r.err);
    rf_column_release(array.column);
    return status;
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
        rf_stored_arrays_free(&l->out->values);
    return status;
}

rf_status rf_h5_list_attributes(rf_index_reader *index, const rf_h5_file *file,
                                const rf_h5_node *node, rf_attributes *out, rf_error *err)
{
    *out = (rf_attributes){0};
    lister l = {{&file->homes.items[node->home].h5, index, err}, node->address, out};
    RF_TRY(rf_index_run(index, list, &l, 1, err));
    rf_stored_arrays_sort(&out->values);
    return RF_OK;
}
