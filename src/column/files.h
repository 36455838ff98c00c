#ifndef RF_COLUMN_FILES_H
#define RF_COLUMN_FILES_H

#include "column/column.h"

/* A column of bytes in which row i is the whole file `prefix`, i, `suffix` in a folder. */
rf_status rf_files_column_create(rf_source *folder, const char *prefix, const char *suffix,
                                 uint64_t rows, rf_column **out, rf_error *err);
/* The same, with each file's path in the folder in a column of strings. A row that has none is that
 * of `otherwise`, if that is given. */
rf_status rf_listed_files_column_create(rf_source *folder, rf_column *paths, rf_column *otherwise,
                                        rf_column **out, rf_error *err);
/* The same as strings, without the line ends that they end with. A row that has no path is null. */
rf_status rf_text_files_column_create(rf_source *folder, rf_column *paths, rf_column **out,
                                      rf_error *err);

#endif
