/* Opens one small dataset with the input as its snapshot, and uses what that brings with it. */
#include <string.h>

#include "fuzz.h"
#include "read_dataset.h"

/* An array of four bytes, as NumPy saves it. */
static const char npy[] = "\x93NUMPY\x01\x00\x36\x00"
                          "{'descr': '|u1', 'fortran_order': False, 'shape':(4,)}"
                          "abcd";

static void use(rf_dataset *dataset)
{
    rf_dataset *views[4] = {0};
    rf_column_slice all = {rf_dataset_column(dataset, 0)->name, 0, 1};
    if (rf_dataset_select(dataset, (uint64_t[]){0, 0}, 2, &views[0], NULL) == RF_OK &&
        rf_dataset_join(views[0], all.column, (rf_column_slice[]){all, all}, 2, &views[1], NULL) ==
            RF_OK &&
        rf_dataset_merge((rf_dataset *[]){views[1], views[0]}, 2, &views[2], NULL) == RF_OK &&
        rf_dataset_concat(&views[1], 2, &views[3], NULL) == RF_OK) {
        char *stats = NULL;
        rf_dataset_metadata(views[3], "stats", &stats, NULL);
        free(stats);
    }
    for (size_t i = 0; i < RF_COUNT_OF(views); i++)
        rf_dataset_release(views[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char path[64], *json = rf_strndup((const char *)data, size);
    int fd = memfd_create("input", MFD_CLOEXEC);
    if (fd < 0 || write(fd, npy, sizeof npy - 1) != sizeof npy - 1)
        abort();
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    rf_dataset *dataset = NULL;
    rf_error err;
    if (rf_dataset_open(path, &RF_DATASET_OPTS(.snapshot = json), &dataset, &err) == RF_OK)
        use(dataset);
    else if (!strstr(err.message, "snapshot") && !strstr(err.message, "no columns"))
        abort();
    rf_dataset_release(dataset);
    rf_free(json);
    close(fd);
    if (rf_memory_total().current)
        abort();
    return 0;
}
