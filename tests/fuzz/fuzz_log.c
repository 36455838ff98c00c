/* The input is an episode log: a u32 with the size of its header and one with that of its index,
 * those two, and its data. The entries get their checksums here, or none would be looked at. */
#include <fcntl.h>

#include "fuzz.h"
#include "layout/log/log.h"
#include "read_dataset.h"

static void write_file(const char *root, const char *name, const void *data, size_t size)
{
    int fd = open(rf_path_of("%s/%s", root, name).chars, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || (size && write(fd, data, size) < 0) || close(fd) != 0)
        abort();
}

static void write_index(const char *root, rf_cursor text, rf_cursor index)
{
    rf_log_header header;
    uint64_t *words = calloc(index.left / sizeof *words + 1, sizeof *words);
    if (!words)
        abort();
    memcpy(words, index.at, index.left);
    if (rf_log_header_parse(text, &header, NULL) == RF_OK) {
        size_t each = rf_log_entry_words(&header);
        for (size_t end = each; end <= index.left / sizeof *words; end += each)
            words[end - 1] = rf_log_entry_checksum(words + end - each, each);
    }
    rf_log_header_free(&header);
    write_file(root, "0.index", words, index.left);
    free(words);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char root[] = "/dev/shm/reelfeed-fuzz-XXXXXX";
    rf_cursor c = rf_cursor_over(data, size);
    size_t header_size = rf_take_u32(&c), index_size = rf_take_u32(&c);
    rf_cursor text = rf_take_cursor(&c, header_size), index = rf_take_cursor(&c, index_size);
    if (c.failed)
        return 0;
    if (!mkdtemp(root))
        abort();
    write_file(root, RF_LOG_HEADER, text.at, text.left);
    write_index(root, text, index);
    write_file(root, "0.data", c.at, c.left);
    read_dataset(root);
    (void)rf_remove_tree(root, NULL);
    return 0;
}
