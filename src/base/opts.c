#include "base/opts.h"

#include <string.h>

#include "base/checked.h"

rf_status rf_opts_read(void *ours, size_t our_size, const void *theirs, rf_error *err)
{
    memset(ours, 0, our_size);
    if (!theirs)
        return RF_OK;
    uint64_t size = *(const uint64_t *)theirs;
    if (size < sizeof size || size > RF_KIB(4))
        return rf_fail(err, RF_ERR_ARGUMENT, "struct_size of the options is not set");
    for (size_t i = our_size; i < size; i++)
        if (((const uint8_t *)theirs)[i])
            return rf_fail(err, RF_ERR_ARGUMENT, "an option is newer than reelfeed " RF_VERSION);
    memcpy(ours, theirs, rf_min(size, our_size));
    return RF_OK;
}

void rf_report_write(void *theirs, const void *ours, size_t our_size)
{
    size_t skip = sizeof(uint64_t), size = rf_min(*(const uint64_t *)theirs, our_size);
    memcpy((char *)theirs + skip, (const char *)ours + skip, rf_sub(size, skip));
}
