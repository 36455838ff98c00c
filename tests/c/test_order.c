#include <math.h>

#include "order/order.h"
#include "support.h"

static void test_it_is_a_permutation(void **state)
{
    for (uint64_t size = 1; size < 70000; size += 1 + (size > 300) * size / 3) {
        rf_permutation p = rf_permutation_make(size, size, 1);
        bool *seen = test_calloc(size, sizeof *seen);
        for (uint64_t i = 0; i < size; i++) {
            uint64_t value = rf_permute(&p, i);
            require(value < size && !seen[value]);
            seen[value] = true;
        }
        test_free(seen);
    }
}

/* Fails if the counts are five standard deviations less even, or more even, than chance. */
static void assert_uniform(const uint32_t *counts, size_t cells)
{
    double total = 0, chi_square = 0, freedom = (double)cells - 1;
    for (size_t i = 0; i < cells; i++)
        total += counts[i];
    for (size_t i = 0; i < cells; i++)
        chi_square += pow(counts[i] - total / (double)cells, 2) / (total / (double)cells);
    assert_true(fabs(chi_square - freedom) < 5 * sqrt(2 * freedom));
}

static void test_all_orders_of_five_are_equally_likely(void **state)
{
    uint32_t counts[120] = {0};
    for (uint64_t epoch = 0; epoch < 24000; epoch++) {
        rf_permutation p = rf_permutation_make(5, 0, epoch);
        uint64_t values[5], code = 0;
        for (uint64_t i = 0; i < 5; i++) {
            uint64_t smaller_before = 0;
            values[i] = rf_permute(&p, i);
            for (uint64_t j = 0; j < i; j++)
                smaller_before += values[j] < values[i];
            code = code * (i + 1) + smaller_before;
        }
        counts[code]++;
    }
    assert_uniform(counts, 120);
}

static void test_neighbours_are_unrelated(void **state)
{
    static const uint64_t sizes[] = {32, 256, 320, 32000, (uint64_t)1000000007 * 32};
    for (size_t s = 0; s < RF_COUNT_OF(sizes); s++) {
        uint32_t counts[32 * 31] = {0};
        uint64_t bin = sizes[s] / 32;
        for (uint64_t seed = 0; seed < 60000; seed++) {
            rf_permutation p = rf_permutation_make(sizes[s], seed, 0);
            uint64_t a = rf_permute(&p, 6) / bin, b = rf_permute(&p, 7) / bin;
            if (a != b) /* the same bin is rarer, as no value comes twice */
                counts[a * 31 + b - (b > a)]++;
        }
        assert_uniform(counts, RF_COUNT_OF(counts));
    }
}

/* A promise to users: these numbers never change. */
static void test_a_seed_gives_the_same_order_for_ever(void **state)
{
    static const struct {
        uint64_t size, seed, stream, first[5];
    } cases[] = {
        {10, 0, 0, {7, 2, 3, 8, 4}},
        {1000, 7, 3, {244, 407, 318, 555, 340}},
        {1000000000000,
         UINT64_MAX,
         (uint64_t)1 << 40,
         {106422537845, 803180351173, 156646146671, 689099406947, 6804547484}},
    };
    for (size_t c = 0; c < RF_COUNT_OF(cases); c++) {
        rf_permutation p = rf_permutation_make(cases[c].size, cases[c].seed, cases[c].stream);
        for (size_t i = 0; i < RF_COUNT_OF(cases[c].first); i++)
            assert_int_equal(rf_permute(&p, i), cases[c].first[i]);
    }
}

static bool assign_by_parity(void *user, uint64_t first, size_t count, uint32_t world_size,
                             uint32_t *ranks)
{
    for (size_t i = 0; i < count; i++)
        ranks[i] = (first + i) % 2;
    return true;
}

static void test_partitions_of_no_clips_and_of_few(void **state)
{
    static const rf_partition_kind kinds[] = {RF_PARTITION_ROUND_ROBIN, RF_PARTITION_CONTIGUOUS,
                                              RF_PARTITION_HASH,        RF_PARTITION_RANGE,
                                              RF_PARTITION_STRATIFIED,  RF_PARTITION_CUSTOM};
    for (size_t k = 0; k < RF_COUNT_OF(kinds); k++) {
        for (uint64_t clips = 0; clips < 20; clips++) {
            uint64_t seen = 0, ranges[] = {clips / 2, clips, 0, 0, 0, clips / 2};
            for (uint32_t rank = 0; rank < 3; rank++) {
                rf_order order = {.partition = {.clips = clips, .rank = rank, .world_size = 3},
                                  .batch_size = 2,
                                  .even = true};
                for (uint64_t clip = 0; clip < clips; clip++)
                    require_ok(rf_strata_add(&order.partition.strata, clip % 5 / 2, 1, &err));
                require_ok(rf_partition_set_up(
                    &order.partition,
                    &RF_PARTITION_OPTS(.kind = kinds[k], .num_partitions = 7, .ranges = ranges,
                                       .assign = assign_by_parity),
                    &err));
                rf_epoch_order epoch = rf_order_of_epoch(&order, (rf_origin){0});
                for (uint64_t sample = 0; sample < epoch.samples; sample++) {
                    rf_pick pick = rf_order_pick(&epoch, sample);
                    require(pick.clip < clips && (pick.is_repeat || !(seen >> pick.clip & 1)));
                    seen |= (uint64_t)!pick.is_repeat << pick.clip;
                }
                rf_partition_free(&order.partition);
            }
            assert_int_equal(seen, (1u << clips) - 1);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_it_is_a_permutation),
        cmocka_unit_test(test_partitions_of_no_clips_and_of_few),
        cmocka_unit_test(test_a_seed_gives_the_same_order_for_ever),
        cmocka_unit_test(test_all_orders_of_five_are_equally_likely),
        cmocka_unit_test(test_neighbours_are_unrelated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
