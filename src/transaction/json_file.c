#include "transaction/json_file.h"

static int write_part(const char *text, size_t size, void *out)
{
    rf_out_write(out, text, size);
    return 0;
}

static rf_status write_tree(rf_out *out, const json_t *tree, size_t flags, rf_error *err)
{
    if (!tree || json_dump_callback(tree, write_part, out, flags) != 0)
        return rf_no_memory(err);
    rf_out_write(out, "\n", 1);
    return rf_out_check(out, err);
}

rf_status rf_json_write(const char *path, const json_t *tree, rf_error *err)
{
    rf_out out;
    RF_TRY(rf_out_open(&out, path, err));
    rf_status status = write_tree(&out, tree, JSON_INDENT(4), err);
    rf_status closed = rf_out_close(&out, status == RF_OK ? err : NULL);
    return status == RF_OK ? closed : status;
}

rf_status rf_json_write_line(rf_out *out, json_t *tree, rf_error *err)
{
    rf_status status = write_tree(out, tree, 0, err);
    json_decref(tree);
    return status;
}
