/* The ways in which episodes are laid out in an HDF5 file. */
#ifndef RF_DATASET_HDF5_LAYOUTS_H
#define RF_DATASET_HDF5_LAYOUTS_H

#include "dataset/flat.h"

/* Adds the arrays under a group, and the links that lead nowhere, depth first. */
rf_status rf_hdf5_list_leaves(const rf_h5_file *file, const rf_h5_node *group, rf_leaves *leaves,
                              rf_error *err);

static inline bool rf_hdf5_has_rows(const rf_h5_node *node)
{
    return node && node->kind == RF_H5_ARRAY && node->array.extent == RF_H5_SIMPLE;
}

/* hdf5_groups.c */
bool rf_hdf5_has_episode_groups(const rf_h5_file *file);
rf_status rf_hdf5_build_from_groups(rf_dataset *dataset, rf_error *err);

#endif
