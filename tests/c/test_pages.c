/* The page file and the disk cache's pages, from many threads. It runs on each back end. */
#include "support.h"

#include <sys/stat.h>
#include <unistd.h>

#include "cache/disk.h"
#include "io/disk_span.h"

enum {
    THREADS = 4,
    ENTRIES = 8,
    PAGE = 5000,
    FILE_BYTES = 3000001
};

static uint8_t byte_at(uint64_t offset)
{
    return (uint8_t)rf_mix64(offset);
}

typedef struct helper {
    pthread_t thread;
    void *shared;
    uint64_t number, hits, wrong;
} helper;

static helper run_helpers(void *(*run)(void *), void *shared, rf_page_file *to_close)
{
    helper helpers[THREADS], total = {0};
    for (uint64_t i = 0; i < THREADS; i++) {
        helpers[i] = (helper){.shared = shared, .number = i};
        require(pthread_create(&helpers[i].thread, NULL, run, &helpers[i]) == 0);
    }
    if (to_close) {
        usleep(100000);
        rf_page_file_close(to_close);
    }
    for (size_t i = 0; i < THREADS; i++) {
        pthread_join(helpers[i].thread, NULL);
        total.hits += helpers[i].hits;
        total.wrong += helpers[i].wrong;
    }
    return total;
}

static void *write_and_read(void *arg)
{
    helper *h = arg;
    uint8_t written[ENTRIES][PAGE], read[ENTRIES][PAGE];
    rf_page out[ENTRIES], in[ENTRIES];
    for (;; h->hits++) {
        for (uint64_t i = 0; i < ENTRIES; i++) {
            memset(written[i], byte_at(h->hits + i), PAGE);
            out[i] = (rf_page){
                .offset = (i * THREADS + h->number) * PAGE, .size = PAGE, .data = written[i]};
            in[i] = (rf_page){.offset = out[i].offset, .size = PAGE, .data = read[i]};
        }
        rf_status status = rf_page_file_write(h->shared, out, ENTRIES, NULL);
        status = status == RF_OK ? rf_page_file_read(h->shared, in, ENTRIES, NULL) : status;
        h->wrong +=
            status == RF_OK ? memcmp(read, written, sizeof read) != 0 : status != RF_ERR_STATE;
        if (status != RF_OK)
            return NULL;
    }
}

static void test_closing_under_threads(void **state)
{
    size_t descriptors = count_descriptors();
    rf_page_file *file;
    rf_page_file_opts opts =
        RF_PAGE_FILE_OPTS(.size = RF_MIB(1), .bytes_per_page = PAGE, .entries = ENTRIES);
    require_ok(rf_page_file_open("new/folder/pages", &opts, &file, &err));
    if (getenv("REELFEED_3FS_LIBRARY"))
        assert_string_equal(rf_page_file_backend(file), "3fs");
    assert_int_equal(run_helpers(write_and_read, file, file).wrong, 0);
    assert_int_equal(count_descriptors(), descriptors);
    rf_page_file_release(file);
    assert_int_equal(rf_memory_total().current, 0);
}

/* Random spans of a pretended remote file, which is larger than the cache. */
static void *use_cache(void *arg)
{
    helper *h = arg;
    rf_source *source = rf_source_create(NULL, "s3://b/file");
    rf_disk_span *span = malloc(sizeof *span);
    rf_disk_cache *cache;
    require(source && span && rf_source_seen(source, FILE_BYTES, 1, NULL) == RF_OK);
    require(rf_disk_cache_open("cache", RF_MIB(2), source->path, 0, &cache, NULL) == RF_OK);
    source->is_marked = true;
    for (uint64_t turn = 0, random = h->number << 32; turn < 300; turn++) {
        uint64_t unit = turn % 2 ? 1 : RF_DISK_PAGE / 2;
        uint64_t offset = random_below(&random, FILE_BYTES) / unit * unit;
        uint64_t size =
            rf_min((random_below(&random, 50000) / unit + 1) * unit, FILE_BYTES - offset);
        uint8_t *data = malloc(size);
        require(data &&
                rf_disk_span_init(
                    span, cache,
                    &(rf_read){.source = source, .offset = offset, .size = size, .dest = data}));
        bool is_whole = turn % 3 && rf_disk_span_try(span);
        if (!is_whole)
            rf_disk_spans_read(&span, 1, &is_whole);
        for (uint64_t part = 0, at = span->offset; !is_whole && part < 3; part++)
            for (size_t i = 0; i < span->parts[part].iov_len; i++)
                ((uint8_t *)span->parts[part].iov_base)[i] = byte_at(at++);
        if (!is_whole)
            rf_disk_span_store(span);
        for (uint64_t i = 0; i < size; i++)
            h->wrong += data[i] != byte_at(offset + i);
        h->hits += is_whole;
        free(data);
    }
    rf_disk_cache_close(cache);
    rf_source_release(source);
    free(span);
    return NULL;
}

static void test_threads_share_a_cache(void **state)
{
    helper total = run_helpers(use_cache, NULL, NULL);
    assert_int_equal(total.wrong, 0);
    assert_in_range(total.hits, 400, 900);
    assert_int_equal(rf_memory_total().current, 0);
}

static int set_up(void **state)
{
    return enter_temporary_folder(state) || mkdir("3fs-virt", 0700);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_closing_under_threads),
                                       cmocka_unit_test(test_threads_share_a_cache)};
    return cmocka_run_group_tests(tests, set_up, leave_temporary_folder);
}
