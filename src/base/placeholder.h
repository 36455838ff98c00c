#ifndef RF_BASE_PLACEHOLDER_H
#define RF_BASE_PLACEHOLDER_H

#include "base/cursor.h"
#include "base/error.h"

#define RF_PLACEHOLDER_BYTES 32

/* Fails, and says what to do, if a file's first bytes show that it only stands for the data: a Git
 * LFS pointer, a web page, or the data compressed as a whole. */
rf_status rf_refuse_placeholder(rf_cursor head, rf_error *err);

#endif
