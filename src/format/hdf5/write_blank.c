/* A file of episodes whose one column is yet to be written, in place, by any number of processes.
 */
#include "format/hdf5/write_blank.h"

#include "format/hdf5/write_library.h"

/* With no `data` its bytes are only set aside. */
static rf_status add_array(hid_t file, const char *name, rf_dtype dtype, const uint64_t *shape,
                           uint32_t rank, const void *data, uint64_t *offset, rf_error *err)
{
    hsize_t sides[RF_MAX_RANK];
    for (uint32_t d = 0; d < rank; d++)
        sides[d] = shape[d];
    hid_t type = rf_libhdf5_type(dtype), space = H5Screate_simple((int)rank, sides, NULL);
    hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY);
    H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER);
    hid_t array = H5Dcreate2(file, name, type, space, H5P_DEFAULT, creation, H5P_DEFAULT);
    rf_status status = rf_libhdf5_check(array, err);
    if (status == RF_OK && data)
        status = rf_libhdf5_check(H5Dwrite(array, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, data), err);
    if (array >= 0) {
        *offset = H5Dget_offset(array);
        H5Dclose(array);
    }
    H5Pclose(creation);
    H5Sclose(space);
    H5Tclose(type);
    return status;
}

static rf_status add_note(hid_t file, const char *name, const char *text, rf_error *err)
{
    hid_t type = rf_libhdf5_type(RF_STRING), space = H5Screate(H5S_SCALAR);
    hid_t note = H5Acreate2(file, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    rf_status status =
        rf_libhdf5_check(note < 0 ? note : H5Awrite(note, type, (const void *)&text), err);
    if (note >= 0)
        H5Aclose(note);
    H5Sclose(space);
    H5Tclose(type);
    return status;
}

static rf_status fill(hid_t file, const rf_blank_file *blank, uint64_t *starts, uint64_t *offset,
                      rf_error *err)
{
    const rf_input *column = &blank->column;
    for (uint64_t e = 1; e < blank->episodes; e++)
        starts[e] = starts[e - 1] + blank->lengths[e - 1];
    RF_TRY(add_note(file, blank->note.name, blank->note.value, err));
    RF_TRY(add_array(file, "ep_len", RF_INT64, &blank->episodes, 1, blank->lengths, offset, err));
    RF_TRY(add_array(file, "ep_offset", RF_INT64, &blank->episodes, 1, starts, offset, err));
    return add_array(file, column->name, column->dtype, column->shape, column->ndim, NULL, offset,
                     err);
}

rf_status rf_hdf5_write_blank(const char *path, const rf_blank_file *blank, uint64_t *offset,
                              rf_error *err)
{
    const rf_input *column = &blank->column;
    if (!column->dtype || column->dtype > RF_FLOAT64 || !column->ndim || column->ndim > RF_MAX_RANK)
        return rf_fail(err, RF_ERR_ARGUMENT, "it takes rows of numbers, with at most %d axes",
                       RF_MAX_RANK);
    uint64_t *starts = rf_calloc(blank->episodes, sizeof *starts);
    if (!starts)
        return rf_no_memory(err);
    rf_libhdf5_enter();
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_file_locking(access, false, true);
    hid_t file = H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, access);
    rf_status status = rf_libhdf5_check(file, err);
    if (status == RF_OK) {
        status = fill(file, blank, starts, offset, err);
        herr_t closed = H5Fclose(file);
        status = status == RF_OK ? rf_libhdf5_check(closed, err) : status;
    }
    H5Pclose(access);
    rf_libhdf5_leave();
    rf_free(starts);
    if (status != RF_OK)
        rf_error_prefix(err, "%s", path);
    return status;
}
