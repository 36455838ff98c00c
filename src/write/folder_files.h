/* Which files in the folder of a `folder` or `video` dataset are its own. A reader takes any array
 * that is long enough for a column, which is too little proof to remove it. */
#ifndef RF_WRITE_FOLDER_FILES_H
#define RF_WRITE_FOLDER_FILES_H

#include "dataset/dataset.h"

/* `name` is a path from the dataset's folder. */
bool rf_folder_dataset_owns(const rf_dataset *dataset, const char *name, bool is_folder);

/* Whether a column, or something skipped, was only found in the folder. An append leaves it be. */
bool rf_is_bystander(const rf_dataset *dataset, const char *name);

/* Those of an append that was cut short. */
rf_status rf_remove_leftover_frames(const rf_dataset *dataset, const char *camera, rf_error *err);

#endif
