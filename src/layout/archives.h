#ifndef RF_LAYOUT_ARCHIVES_H
#define RF_LAYOUT_ARCHIVES_H

#include "layout/opener.h"

/* Indexes these tar files of the opener's folder, on all cores. If some hold the arrays and others
 * their videos, they are opened as if each were unpacked where it lies. Otherwise RF_DECLINED. */
rf_status rf_open_archives_together(const rf_opener *o, const rf_names *paths);

#endif
