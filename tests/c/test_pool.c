#include <pthread.h>
#include <unistd.h>

#include "support.h"

/* The model is a storage that knows every chunk and every lent span, and so can work out by brute
 * force what the pool must do. Its addresses are made up, so touching one would crash. */

enum {
    MOST_CHUNKS = 4096,
    MOST_LOANS = 48,
    CHUNK_SPACING = 1 << 20,
    STEPS = 4000
};

typedef struct loan {
    rf_buffer *buffer;
    size_t chunk, offset, size, requested, owners;
    bool is_slice;
} loan;

typedef struct model {
    rf_pool_opts opts;
    size_t chunk_sizes[MOST_CHUNKS]; /* 0: freed */
    size_t chunks_made, reserved, reserves, closes;
    loan loans[MOST_LOANS];
} model;

static char *address_of(size_t chunk)
{
    return (char *)((chunk + 1) * CHUNK_SPACING); // NOLINT(performance-no-int-to-ptr)
}

static void *model_allocate(void *user, size_t bytes)
{
    model *m = user;
    require(m->chunks_made < MOST_CHUNKS);
    m->reserved += m->chunk_sizes[m->chunks_made] = bytes;
    assert_true(!m->opts.budget || m->reserved <= m->opts.budget);
    return address_of(m->chunks_made++);
}

static bool is_in_use(const model *m, size_t chunk)
{
    for (size_t i = 0; i < MOST_LOANS; i++)
        if (m->loans[i].buffer && m->loans[i].chunk == chunk)
            return true;
    return false;
}

static void model_free(void *user, void *data, size_t bytes)
{
    model *m = user;
    size_t chunk = (uintptr_t)data / CHUNK_SPACING - 1;
    assert_int_equal(m->chunk_sizes[chunk], bytes);
    assert_false(is_in_use(m, chunk));
    m->chunk_sizes[chunk] = 0;
    m->reserved -= bytes;
}

static void model_close(void *user)
{
    model *m = user;
    assert_int_equal(m->reserved, 0);
    m->closes++;
}

/* The free bytes from this offset up to the next loan. */
static size_t gap_at(const model *m, size_t chunk, size_t offset)
{
    size_t end = m->chunk_sizes[chunk];
    for (const loan *l = m->loans; l < m->loans + MOST_LOANS; l++)
        if (l->buffer && l->chunk == chunk && l->offset + l->size > offset)
            end = rf_min(end, rf_max(l->offset, offset));
    return end - offset;
}

/* The size of the smallest gap that is large enough; 0 if there is none. */
static size_t best_gap(const model *m, size_t size)
{
    size_t best = SIZE_MAX;
    for (size_t chunk = 0; chunk < m->chunks_made; chunk++)
        if (m->chunk_sizes[chunk] && gap_at(m, chunk, 0) >= size)
            best = rf_min(best, gap_at(m, chunk, 0));
    for (const loan *l = m->loans; l < m->loans + MOST_LOANS; l++)
        if (l->buffer && gap_at(m, l->chunk, l->offset + l->size) >= size)
            best = rf_min(best, gap_at(m, l->chunk, l->offset + l->size));
    return best == SIZE_MAX ? 0 : best;
}

static size_t idle_bytes(const model *m)
{
    size_t idle = 0;
    for (size_t chunk = 0; chunk < m->chunks_made; chunk++)
        idle += m->chunk_sizes[chunk] && !is_in_use(m, chunk) ? m->chunk_sizes[chunk] : 0;
    return idle;
}

static bool allows_slice(const rf_pool_opts *opts, size_t bytes, size_t gap)
{
    return (opts->slicing == RF_SLICE_RATIO && (double)bytes / (double)gap >= opts->slice_ratio) ||
           (opts->slicing == RF_SLICE_MIN_SIZE && bytes >= opts->slice_bytes) ||
           (opts->slicing == RF_SLICE_MAX_SIZE && bytes <= opts->slice_bytes);
}

static void borrow(model *m, rf_pool *pool, loan *slot, size_t bytes, bool dedicated)
{
    size_t size = rf_round_up(rf_max(bytes, 1), RF_POOL_ALIGN), made = m->chunks_made;
    size_t gap = dedicated ? 0 : best_gap(m, size), reserved = m->reserved;
    size_t held = reserved - idle_bytes(m);
    bool reuses = gap && (gap == size || allows_slice(&m->opts, bytes, gap));
    rf_buffer *buffer = NULL;
    rf_status status = (dedicated ? rf_pool_alloc : rf_pool_reserve)(pool, bytes, &buffer, NULL);
    bool over_budget = !reuses && m->opts.budget && held + size > m->opts.budget;
    assert_int_equal(status, over_budget ? RF_ERR_BUDGET : RF_OK);
    if (status == RF_OK) {
        uintptr_t at = (uintptr_t)rf_buffer_data(buffer);
        size_t chunk = at / CHUNK_SPACING - 1, offset = at % CHUNK_SPACING;
        assert_int_equal(m->chunks_made, made + !reuses);
        assert_true(gap_at(m, chunk, offset) >= size);
        assert_int_equal(reuses ? gap_at(m, chunk, offset) : chunk, reuses ? gap : made);
        assert_int_equal(rf_buffer_size(buffer), bytes);
        *slot = (loan){.buffer = buffer,
                       .chunk = chunk,
                       .offset = offset,
                       .size = size,
                       .requested = bytes,
                       .owners = 1,
                       .is_slice = size != m->chunk_sizes[chunk]};
        assert_false(dedicated && slot->is_slice);
    }
    if (!dedicated && m->opts.releasing && ++m->reserves % m->opts.release_every == 0)
        assert_int_equal(idle_bytes(m), 0);
    else if (!m->opts.budget)
        assert_true(m->reserved >= reserved); /* nothing goes back without a reason */
}

static void give_back(loan *l)
{
    rf_buffer *buffer = l->buffer;
    if (--l->owners == 0)
        l->buffer = NULL;
    rf_buffer_release(buffer);
}

static void deallocate(model *m, rf_pool *pool, loan *l)
{
    rf_buffer *buffer = l->buffer;
    rf_status want = l->is_slice ? RF_ERR_ARGUMENT : l->owners > 1 ? RF_ERR_STATE : RF_OK;
    if (want == RF_OK)
        l->buffer = NULL;
    assert_int_equal(rf_pool_dealloc(pool, buffer, NULL), want);
    assert_int_equal(m->chunk_sizes[l->chunk] == 0, want == RF_OK);
}

static void check_usage(const model *m, rf_pool *pool)
{
    rf_pool_usage want = RF_POOL_USAGE_INIT, got = RF_POOL_USAGE_INIT;
    rf_pool_get_usage(pool, &got);
    for (const loan *l = m->loans; l < m->loans + MOST_LOANS; l++) {
        if (!l->buffer)
            continue;
        want.buffers++;
        want.bytes_in_use += l->requested;
        want.bytes_padding += l->size - l->requested;
        assert_int_equal(rf_buffer_can_mut(l->buffer), l->owners == 1);
        assert_int_equal(rf_buffer_is_slice(l->buffer), l->is_slice);
    }
    for (size_t chunk = 0; chunk < m->chunks_made; chunk++)
        want.chunks += m->chunk_sizes[chunk] != 0;
    want.bytes_idle = idle_bytes(m);
    want.bytes_reserved = m->reserved;
    want.bytes_reserved_peak = rf_max(got.bytes_reserved_peak, m->reserved);
    assert_memory_equal(&got, &want, sizeof got);
}

static void run_model(rf_pool_opts opts, uint64_t seed)
{
    static model m;
    m = (model){.opts = opts};
    rf_storage storage = {&m, model_allocate, model_free, model_close};
    opts.storage = &storage;
    rf_pool *pool;
    require_ok(rf_pool_create(&opts, &pool, &err));
    for (int step = 0; step < STEPS; step++) {
        loan *l = &m.loans[random_below(&seed, MOST_LOANS)];
        uint64_t choice = random_below(&seed, 20),
                 size = random_below(&seed, choice % 2 ? 700 : 9000);
        if (!l->buffer) {
            borrow(&m, pool, l, size, choice == 0);
        } else if (choice < 3) {
            l->owners++;
            rf_buffer_retain(l->buffer);
        } else if (choice < 6) {
            deallocate(&m, pool, l);
        } else if (choice == 6) {
            rf_pool_trim(pool, size);
            assert_true(idle_bytes(&m) <= size);
        } else {
            give_back(l);
        }
        check_usage(&m, pool);
    }
    rf_pool_close(pool);
    assert_int_equal(idle_bytes(&m), 0);
    assert_int_equal(m.closes, 0);
    for (loan *l = m.loans; l < m.loans + MOST_LOANS; l++)
        while (l->buffer)
            give_back(l);
    assert_int_equal(m.closes, 1);
    assert_int_equal(rf_memory_total().current, 0);
}

static void test_every_strategy_follows_the_model(void **state)
{
    for (uint64_t mix = 0; mix < 32; mix++) {
        print_message("seed %d\n", (int)mix);
        run_model(RF_POOL_OPTS(.slicing = (rf_slicing)(mix % 4), .slice_ratio = 0.25,
                               .slice_bytes = 600, .chunk_bytes = mix & 4 ? 8192 : 0,
                               .budget = mix & 8 ? 60000 : 0, .release_every = 7,
                               .releasing = mix & 16 ? RF_RELEASE_RESERVES : RF_RELEASE_NEVER),
                  mix);
    }
}

static uint64_t chunks_in(rf_pool *pool)
{
    rf_pool_usage usage = RF_POOL_USAGE_INIT;
    rf_pool_get_usage(pool, &usage);
    return usage.chunks;
}

static void test_slices_share_a_chunk_and_merge_again(void **state)
{
    rf_pool *pool;
    rf_buffer *slices[64], *whole;
    require_ok(rf_pool_create(
        &RF_POOL_OPTS(.slicing = RF_SLICE_MAX_SIZE, .slice_bytes = 1024, .chunk_bytes = RF_KIB(64)),
        &pool, &err));
    for (size_t i = 0; i < 64; i++)
        require_ok(rf_pool_reserve(pool, 1024, &slices[i], &err));
    for (size_t i = 0; i < 64; i++)
        rf_buffer_release(slices[i * 27 % 64]);
    require_ok(rf_pool_reserve(pool, RF_KIB(64), &whole, &err));
    assert_int_equal(chunks_in(pool), 1);
    require_ok(rf_pool_dealloc(pool, whole, &err));
    rf_pool_close(pool);
}

static void test_idle_chunks_go_after_the_period_and_not_before(void **state)
{
    for (int is_short = 0; is_short < 2; is_short++) {
        rf_pool *pool;
        rf_buffer *buffer;
        require_ok(rf_pool_create(
            &RF_POOL_OPTS(.releasing = RF_RELEASE_PERIOD, .release_every = is_short ? 5 : 3600000),
            &pool, &err));
        require_ok(rf_pool_reserve(pool, 100, &buffer, &err));
        rf_buffer_release(buffer);
        usleep(10000);
        require_ok(rf_pool_reserve(pool, 200, &buffer, &err));
        assert_int_equal(chunks_in(pool), is_short ? 1 : 2);
        rf_buffer_release(buffer);
        rf_pool_close(pool);
    }
}

static void test_host_memory_of_any_size_outlives_its_pool(void **state)
{
    static const size_t sizes[] = {0, 1, 200000, (5 << 20) + 1};
    for (size_t i = 0; i < RF_COUNT_OF(sizes); i++) {
        rf_pool *pool;
        rf_buffer *buffer;
        require_ok(rf_pool_create(NULL, &pool, &err));
        assert_int_not_equal(rf_pool_reserve(pool, SIZE_MAX, &buffer, NULL), RF_OK);
        require_ok(rf_pool_reserve(pool, sizes[i], &buffer, &err));
        rf_pool_close(pool);
        assert_int_equal((uintptr_t)rf_buffer_data(buffer) % RF_POOL_ALIGN, 0);
        memset(rf_buffer_data(buffer), 1, sizes[i]);
        rf_buffer_release(buffer);
        assert_int_equal(rf_memory_total().current, 0);
    }
}

typedef struct hammer {
    pthread_t thread;
    rf_pool *pool;
    uint64_t seed, faults;
} hammer;

static void *run_hammer(void *arg)
{
    hammer *h = arg;
    rf_buffer *held[8] = {NULL};
    uint8_t mark = (uint8_t)h->seed;
    for (int step = 0; step < 20000; step++) {
        rf_buffer **slot = &held[random_below(&h->seed, 8)];
        for (size_t i = 0; *slot && i < rf_buffer_size(*slot); i += 61)
            h->faults += ((uint8_t *)rf_buffer_data(*slot))[i] != mark;
        rf_buffer_release(*slot);
        *slot = NULL;
        if (rf_pool_reserve(h->pool, random_below(&h->seed, 2000), slot, NULL) == RF_OK)
            memset(rf_buffer_data(*slot), mark, rf_buffer_size(*slot));
        else
            h->faults++;
    }
    for (size_t i = 0; i < 8; i++)
        rf_buffer_release(held[i]);
    return NULL;
}

static void test_threads_never_get_each_others_bytes(void **state)
{
    rf_pool *pool;
    hammer hammers[4];
    require_ok(rf_pool_create(&RF_POOL_OPTS(.slicing = RF_SLICE_RATIO, .chunk_bytes = 8192,
                                            .releasing = RF_RELEASE_RESERVES, .release_every = 50),
                              &pool, &err));
    for (size_t i = 0; i < 4; i++) {
        hammers[i] = (hammer){.pool = pool, .seed = i + 1};
        assert_int_equal(pthread_create(&hammers[i].thread, NULL, run_hammer, &hammers[i]), 0);
    }
    for (size_t i = 0; i < 4; i++) {
        pthread_join(hammers[i].thread, NULL);
        assert_int_equal(hammers[i].faults, 0);
    }
    rf_pool_close(pool);
    assert_int_equal(rf_memory_total().current, 0);
}

static void test_options_from_other_versions(void **state)
{
    struct {
        rf_pool_opts known;
        uint64_t newer;
    } opts = {RF_POOL_OPTS(.slicing = RF_SLICE_RATIO, .slice_ratio = 2), 0};
    rf_pool *pool;
    assert_int_equal(rf_pool_create(&opts.known, &pool, NULL), RF_ERR_ARGUMENT);
    opts.known.struct_size = offsetof(rf_pool_opts, slice_ratio); /* the bad ratio is not seen */
    require_ok(rf_pool_create(&opts.known, &pool, &err));
    rf_pool_close(pool);
    opts.known = (rf_pool_opts){.struct_size = sizeof opts};
    require_ok(rf_pool_create(&opts.known, &pool, &err));
    rf_pool_close(pool);
    opts.newer = 1;
    assert_int_equal(rf_pool_create(&opts.known, &pool, NULL), RF_ERR_ARGUMENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_strategy_follows_the_model),
        cmocka_unit_test(test_slices_share_a_chunk_and_merge_again),
        cmocka_unit_test(test_idle_chunks_go_after_the_period_and_not_before),
        cmocka_unit_test(test_host_memory_of_any_size_outlives_its_pool),
        cmocka_unit_test(test_threads_never_get_each_others_bytes),
        cmocka_unit_test(test_options_from_other_versions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
