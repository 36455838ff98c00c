/* The input is the disk cache's table, past its header's first fields. A read must give the right
 * bytes or none. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/checked.h"
#include "cache/disk.h"
#include "fuzz.h"
#include "io/disk_span.h"

enum {
    SLOTS = 8,
    SIZE = 40000,
    KEPT_BYTES = 24
};

static void read_and_keep(rf_disk_cache *cache, const rf_source *source, uint64_t offset)
{
    static uint8_t data[SIZE];
    static rf_disk_span span;
    if (!rf_disk_span_init(
            &span, cache,
            &(rf_read){.source = source, .offset = offset, .size = SIZE, .dest = data}))
        abort();
    bool is_whole;
    rf_disk_spans_read(&(rf_disk_span *){&span}, 1, &is_whole);
    for (uint64_t part = 0, at = span.offset; !is_whole && part < 3; part++)
        for (size_t i = 0; i < span.parts[part].iov_len; i++)
            ((uint8_t *)span.parts[part].iov_base)[i] = (uint8_t)(at++ / 1000);
    if (!is_whole)
        rf_disk_span_store(&span);
    for (uint64_t i = 0; i < SIZE; i += 997)
        if (data[i] != (uint8_t)((offset + i) / 1000))
            abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char path[32];
    int pages = memfd_create("pages", 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", pages);
    rf_disk_cache cache = {.dataset = "file"};
    rf_source *source = rf_source_create(NULL, "file");
    rf_page_file_opts opts = RF_PAGE_FILE_OPTS(.size = SLOTS * RF_DISK_PAGE,
                                               .bytes_per_page = RF_MIB(1), .entries = SLOTS);
    if (!source || rf_source_seen(source, RF_MIB(1), 1, NULL) != RF_OK ||
        rf_page_file_open(path, &opts, &cache.pages, NULL) != RF_OK ||
        rf_disk_table_open(&cache.table, memfd_create("table", 0), SLOTS, "", NULL) != RF_OK)
        abort();
    source->is_marked = true;
    read_and_keep(&cache, source, 100);
    uint8_t *table = (uint8_t *)cache.table.header + KEPT_BYTES;
    for (size_t i = 0; i < rf_min(size, rf_disk_table_bytes(SLOTS) - KEPT_BYTES); i++)
        table[i] ^= data[i];
    for (uint64_t i = 0; i < 5; i++)
        read_and_keep(&cache, source, i % 3 * 70000);
    rf_disk_table_close(&cache.table);
    rf_page_file_release(cache.pages);
    rf_source_release(source);
    close(pages);
    return 0;
}
