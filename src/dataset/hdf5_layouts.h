/* The ways in which episodes are laid out in an HDF5 file. */
#ifndef RF_DATASET_HDF5_LAYOUTS_H
#define RF_DATASET_HDF5_LAYOUTS_H

#include "dataset/dataset.h"

/* Opens the file at the dataset's path, and fills in its episodes and columns. */
rf_status rf_hdf5_dataset_open(rf_dataset *dataset, const rf_dataset_opts *opts, rf_error *err);

typedef struct rf_hdf5_layout {
    const char *name;
    const char *needs; /* what `matches` looks for, for people */
    bool (*matches)(const rf_h5_file *file);
    rf_status (*build)(rf_dataset *dataset, const rf_dataset_opts *opts, rf_error *err);
} rf_hdf5_layout;

extern const rf_hdf5_layout rf_hdf5_lengths_layout, rf_hdf5_groups_layout, rf_hdf5_flags_layout,
    rf_hdf5_arrays_layout;

typedef RF_VEC(const rf_h5_node *) rf_h5_leaves;

/* Adds the arrays under a group, and the links that lead nowhere, depth first. */
rf_status rf_hdf5_list_leaves(const rf_h5_file *file, const rf_h5_node *group, rf_h5_leaves *leaves,
                              rf_error *err);

static inline bool rf_hdf5_has_rows(const rf_h5_node *node)
{
    return node && node->kind == RF_H5_ARRAY && node->array.extent == RF_H5_SIMPLE;
}

/* The length that most of the arrays have, if one is that common; else UINT64_MAX. */
uint64_t rf_hdf5_majority_rows(const rf_h5_leaves *leaves);

#endif
