#include <sys/stat.h>

#include "base/cursor.h"
#include "base/text.h"
#include "os/machine.h"
#include "support.h"

static void test_a_cursor_fails_for_good(void **state)
{
    rf_cursor c = rf_cursor_over("\1\2\3ab", 5);
    assert_int_equal(rf_take_le(&c, 3), 0x030201);
    assert_string_equal(rf_take_string(&c), ""); /* no terminator inside */
    assert_true(c.failed);
    assert_null(rf_take(&c, 0));
    assert_int_equal(rf_add(rf_mul(UINT64_MAX / 2, 3), 1), UINT64_MAX);
    assert_false(rf_within(2, UINT64_MAX, 10));
}

/* It is UBSan that would object. */
static void test_nothing_is_taken_from_no_bytes(void **state)
{
    rf_cursor c = {0};
    assert_null(rf_take(&c, 0));
    assert_false(c.failed);
}

static void test_natural_order(void **state)
{
    static const char *const names[] = {
        "", "a", "a01", "a1", "a1b", "a2", "a10", "a99999999999999999999", "a_", "b"};
    for (size_t i = 0; i < RF_COUNT_OF(names); i++) {
        for (size_t j = 0; j < RF_COUNT_OF(names); j++) {
            int order = rf_natural_compare(names[i], names[j]);
            assert_int_equal((order > 0) - (order < 0), (i > j) - (i < j));
        }
    }
}

static void test_sizes(void **state)
{
    static const struct {
        const char *text;
        uint64_t bytes;
    } good[] = {{"0", 0},       {"12 b", 12},       {"1.5KiB", 1536},
                {"2 kB", 2000}, {"3g", 3ull << 30}, {".5Mi", 1 << 19}};
    static const char *const bad[] = {"", "GB", "-1", "1.2.3", "1 GiBs", "9999999999T"};
    uint64_t bytes;
    for (size_t i = 0; i < RF_COUNT_OF(good); i++) {
        require_ok(rf_parse_bytes(good[i].text, &bytes, &err));
        assert_int_equal(bytes, good[i].bytes);
    }
    for (size_t i = 0; i < RF_COUNT_OF(bad); i++)
        assert_int_equal(rf_parse_bytes(bad[i], &bytes, NULL), RF_ERR_ARGUMENT);
}

static void write_text(const char *path, const char *text)
{
    write_file(path, text, strlen(text));
}

static void test_the_tightest_cgroup_limits_hold(void **state)
{
    static const char *const folders[] = {"v2", "v2/job",    "v2/job/step",
                                          "v1", "v1/memory", "v1/cpu,cpuacct"};
    for (size_t i = 0; i < RF_COUNT_OF(folders); i++)
        assert_int_equal(mkdir(folders[i], 0700), 0);
    write_text("two", "0::/job/step\n");
    write_text("v2/job/memory.max", "5000\n");
    write_text("v2/job/cpu.max", "max 100000\n");
    write_text("v2/job/step/memory.max", "max\n");
    write_text("v2/job/step/cpu.max", "250000 100000\n");
    write_text("v2/job/cpuset.cpus.effective", "0-3,8,10-11\n");
    rf_cgroup_limits limits = rf_read_cgroup_limits("two", "v2");
    assert_int_equal(limits.cpuset, 7);
    assert_int_equal(limits.memory, 5000);
    assert_int_equal(limits.cores, 3);

    /* A container sees its own group as the root, whatever name it is told. */
    write_text("one", "4:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n");
    write_text("v1/memory/memory.limit_in_bytes", "7000\n");
    write_text("v1/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
    write_text("v1/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    limits = rf_read_cgroup_limits("one", "v1");
    assert_int_equal(limits.memory, 7000);
    assert_int_equal(limits.cores, UINT64_MAX);
}

static void test_cores_are_divided_among_ranks_once(void **state)
{
    const uint64_t none = UINT64_MAX;
    rf_cgroup_limits unlimited = {none, none, none};
    assert_int_equal(rf_share_of_cores(96, 96, unlimited, 8), 12);
    assert_int_equal(rf_share_of_cores(12, 96, unlimited, 8), 12); /* srun has bound each rank */
    assert_int_equal(rf_share_of_cores(4, 96, unlimited, 8), 4);
    assert_int_equal(rf_share_of_cores(16, 96, (rf_cgroup_limits){none, none, 16}, 8), 2);
    assert_int_equal(rf_share_of_cores(96, 96, (rf_cgroup_limits){none, 24, none}, 8), 3);
    assert_int_equal(rf_share_of_cores(2, 2, unlimited, 8), 1);

    unsetenv("LOCAL_WORLD_SIZE");
    unsetenv("OMPI_COMM_WORLD_LOCAL_SIZE");
    unsetenv("SLURM_STEP_NUM_TASKS");
    setenv("SLURM_NTASKS_PER_NODE", "8", true);
    assert_int_equal(rf_local_ranks(), 1);
    setenv("SLURM_STEP_NUM_TASKS", "16", true);
    assert_int_equal(rf_local_ranks(), 8);
    setenv("LOCAL_WORLD_SIZE", "4", true);
    assert_int_equal(rf_local_ranks(), 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_cursor_fails_for_good),
        cmocka_unit_test(test_nothing_is_taken_from_no_bytes),
        cmocka_unit_test(test_natural_order),
        cmocka_unit_test(test_sizes),
        cmocka_unit_test(test_the_tightest_cgroup_limits_hold),
        cmocka_unit_test(test_cores_are_divided_among_ranks_once),
    };
    return cmocka_run_group_tests(tests, enter_temporary_folder, leave_temporary_folder);
}
