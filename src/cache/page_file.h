#ifndef RF_CACHE_PAGE_FILE_H
#define RF_CACHE_PAGE_FILE_H

#include <reelfeed/page_file.h>

/* Reads a page whole if the kernel has it in memory. The caller keeps the file from closing. */
bool rf_page_file_read_at_hand(rf_page_file *file, const rf_page *page);

#endif
