#include "fuzz.h"
#include "io/index_reader.h"
#include "read_dataset.h"

/* Checksums would turn nearly every change away at the door, so the linker sends their callers
 * here. A hostile file would have them right. */
// NOLINTBEGIN(bugprone-reserved-identifier)
__typeof__(rf_index_get_verified) __wrap_rf_index_get_verified;

rf_status __wrap_rf_index_get_verified(rf_index_reader *index, const rf_source *source,
                                       uint64_t offset, uint64_t size, rf_checksum checksum,
                                       rf_cursor *out, rf_error *err)
{
    return rf_index_get(index, source, offset, size, out, err);
}
// NOLINTEND(bugprone-reserved-identifier)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_file(data, size);
    return 0;
}
