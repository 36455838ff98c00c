/* Which files in the folder of a `folder` or `video` dataset are its own. A reader takes any array
 * that is long enough for a column, which is too little proof to remove it. */
#ifndef RF_LAYOUT_WORLDMODEL_FOLDER_FILES_H
#define RF_LAYOUT_WORLDMODEL_FOLDER_FILES_H

#include "dataset/dataset.h"

/* As in rf_target_ops. */
rf_status rf_folder_check_replaceable(const char *path, rf_error *err);
bool rf_is_bystander(const rf_dataset *dataset, const char *name);

/* Those of an append that was cut short. */
rf_status rf_remove_leftover_frames(const rf_dataset *dataset, const char *camera, rf_error *err);

#endif
