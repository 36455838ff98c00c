/* What writing through libhdf5 takes: its errors, its types and the Blosc filter. */
#ifndef RF_FORMAT_HDF5_WRITE_LIBRARY_H
#define RF_FORMAT_HDF5_WRITE_LIBRARY_H

#include "column/column.h"
#include "column/values.h"
#include <hdf5.h>

/* Calls go between these two: not every build of libhdf5 is thread-safe, and it prints. */
void rf_libhdf5_enter(void);
void rf_libhdf5_leave(void);

/* For a call's result. The message has the cause of the first failure since entering. */
rf_status rf_libhdf5_check(int64_t result, rf_error *err);

/* As h5py stores it. The caller closes it. */
hid_t rf_libhdf5_type(rf_dtype dtype);
herr_t rf_libhdf5_set_blosc(hid_t creation, size_t element_bytes, size_t chunk_bytes);

/* The values as libhdf5 takes them. `*owned` is for rf_free. */
rf_status rf_libhdf5_buffer(const char *name, const rf_column *like, rf_values values,
                            const void **out, void **owned, rf_error *err);

#endif
