#ifndef RF_TRANSACTION_JSON_FILE_H
#define RF_TRANSACTION_JSON_FILE_H

#include "config/json.h"
#include "os/out_file.h"

/* A new file, for people to read too. A NULL tree means that memory ran out. */
rf_status rf_json_write(const char *path, const json_t *tree, rf_error *err);
/* One line of JSON Lines. It takes over the tree. */
rf_status rf_json_write_line(rf_out *out, json_t *tree, rf_error *err);

#endif
