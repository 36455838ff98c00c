#include "base/placeholder.h"

#include "base/checked.h"

rf_status rf_refuse_placeholder(rf_cursor head, rf_error *err)
{
    static const rf_option kinds[] = {
        {"version https://git-lfs.", "a Git LFS pointer, and not the data: run 'git lfs pull'"},
        {"<!DOCTYPE html", "a web page, which a download has saved in place of the data"},
        {"<!doctype html", "a web page, which a download has saved in place of the data"},
        {"\x28\xb5\x2f\xfd",
         "compressed as a whole, and so cannot be read in place: run 'zstd -d'"},
        {"\x1f\x8b\x08", "compressed as a whole, and so cannot be read in place: run 'gunzip'"},
        {"\xfd"
         "7zXZ",
         "compressed as a whole, and so cannot be read in place: run 'unxz'"},
        {"BZh91AY&SY", "compressed as a whole, and so cannot be read in place: run 'bunzip2'"},
    };
    for (size_t i = 0; i < RF_COUNT_OF(kinds); i++)
        if (rf_take_magic(&(rf_cursor){.at = head.at, .left = head.left}, kinds[i].name))
            return rf_fail(err, RF_ERR_FORMAT, "it is %s", kinds[i].value);
    return RF_OK;
}
