#ifndef RF_LAYOUT_WEBDATASET_H
#define RF_LAYOUT_WEBDATASET_H

#include "layout/opener.h"

/* Of a tar file, from the folder that it stands for and its index. RF_DECLINED if its members are
 * no samples, or are episodes' files that other layouts read. */
rf_status rf_webdataset_open(const rf_opener *o, rf_source *root, rf_cursor index);

#endif
