/* The input is an RLDS folder: a u32 with the size of features.json and one with that of
 * dataset_info.json, those two, and a record. That gets its checksums here, or it would never be
 * looked into. It is also the shard of "val" as it is. */
#include "fuzz.h"
#include "layout/rlds/rlds.h"
#include "read_dataset.h"

static void append(const char *root, const char *name, const void *data, size_t size)
{
    FILE *file = fopen(rf_path_of("%s/%s", root, name).chars, "abe");
    if (!file || fwrite(data, 1, size, file) != size || fclose(file) != 0)
        abort();
}

static void append_checked(const char *root, const void *data, size_t size)
{
    const char *name = "robot-train.tfrecord-00000-of-00001";
    uint32_t checksum = rf_tfrecord_checksum(data, size);
    append(root, name, data, size);
    append(root, name, &checksum, sizeof checksum);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char root[] = "/dev/shm/reelfeed-fuzz-XXXXXX";
    rf_cursor c = rf_cursor_over(data, size);
    size_t features_size = rf_take_u32(&c), info_size = rf_take_u32(&c);
    rf_cursor features = rf_take_cursor(&c, features_size), info = rf_take_cursor(&c, info_size);
    if (c.failed)
        return 0;
    if (!mkdtemp(root))
        abort();
    append(root, RF_RLDS_FEATURES, features.at, features.left);
    append(root, RF_RLDS_INFO, info.at, info.left);
    append(root, "robot-val.tfrecord-00000-of-00001", c.at, c.left);
    append_checked(root, &(uint64_t){c.left}, sizeof(uint64_t));
    append_checked(root, c.at, c.left);
    read_dataset(root);
    (void)rf_remove_tree(root, NULL);
    return 0;
}
