/* One contract for every back end, and the index reader on top of it. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "io/index_reader.h"
#include "support.h"

enum {
    FILES = 40,
    FILE_BYTES = 100000,
    READS = 1000,
    MOST_READ = 6000,
    DESCRIPTOR_LIMIT = 32
};

static uint8_t contents[FILES + FILE_BYTES]; /* file i begins at byte i */

typedef struct rig {
    rf_io *io;
    rf_source *sources[FILES];
} rig;

static rig open_rig(const char *back_end)
{
    rig r;
    setenv("REELFEED_IO", back_end, 1);
    require_ok(rf_io_create(&r.io, &err));
    for (size_t i = 0; i < sizeof contents; i++)
        contents[i] = (uint8_t)rf_mix64(i);
    for (size_t i = 0; i < FILES; i++) {
        char name[16];
        snprintf(name, sizeof name, "%zu", i);
        write_file(name, contents + i, FILE_BYTES);
        drop_from_page_cache(name);
        r.sources[i] = rf_source_create(NULL, "%s", name);
        require_ok(rf_io_read(r.io, &(rf_read){.source = r.sources[i]}, 1, NULL, &err));
    }
    return r;
}

static void close_rig(rig *r)
{
    rf_io_destroy(r->io);
    for (size_t i = 0; i < FILES; i++)
        rf_source_release(r->sources[i]);
    assert_int_equal(rf_memory_total().current, 0);
}

/* More reads than the ring holds, from more files than may be open. */
static void check_reads(const rig *r)
{
    static uint8_t space[READS][MOST_READ];
    static rf_read reads[READS];
    size_t files[READS];
    uint64_t seed = 1;
    for (size_t i = 0; i < READS; i++) {
        files[i] = i < READS / 2 ? 0 : random_below(&seed, FILES);
        reads[i] = (rf_read){.source = r->sources[files[i]],
                             .offset = random_below(&seed, FILE_BYTES - MOST_READ),
                             .size = 1 + random_below(&seed, MOST_READ),
                             .dest = space[i]};
    }
    for (int warm = 0; warm < 2; warm++) {
        memset(space, 0, sizeof space);
        if (!warm)
            require_ok(rf_io_read(r->io, reads, READS, NULL, &err));
        for (size_t i = 0; i < READS; i++) {
            if (warm && rf_io_try(r->io, &reads[i], NULL) == RF_AGAIN)
                require_ok(rf_io_read(r->io, &reads[i], 1, NULL, &err));
            assert_memory_equal(space[i], contents + files[i] + reads[i].offset, reads[i].size);
        }
    }
    assert_int_equal(r->io->requests, FILES + 2 * READS);
}

static void check_failures(const rig *r)
{
    uint8_t space[2][100];
    rf_read reads[] = {{.source = r->sources[0], .offset = 0, .size = 100, .dest = space[0]},
                       {.source = r->sources[1], .offset = 500, .size = 100, .dest = space[1]}};
    require_ok(rf_io_read(r->io, reads, 2, NULL, &err));
    assert_int_equal(truncate("1", 550), 0);
    assert_int_equal(rf_io_read(r->io, reads, 2, NULL, NULL), RF_ERR_TRUNCATED);
    rf_io_close_idle(r->io);
    assert_int_equal(rename("2", "1"), 0);
    assert_int_equal(rf_io_read(r->io, reads, 2, NULL, NULL), RF_ERR_IO);
    assert_int_equal(unlink("1"), 0);
    assert_int_equal(rf_io_read(r->io, reads, 2, NULL, NULL), RF_ERR_NOT_FOUND);
}

static void test_contract(void **state)
{
    size_t descriptors = count_descriptors();
    rig r = open_rig(*state);
    check_reads(&r);
    check_failures(&r);
    close_rig(&r);
    assert_int_equal(count_descriptors(), descriptors);
}

/* As Docker's default profile does. It cannot be undone, so this test comes last. */
static void test_contract_where_io_uring_is_forbidden(void **state)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_io_uring_setup, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {RF_COUNT_OF(rules), rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
        skip();
    test_contract(state);
}

enum {
    DEPTH = 4,
    CHAINS = 30
};

typedef struct chains {
    rf_index_reader index;
    const rig *rig;
    size_t runs;
    uint64_t ends[CHAINS];
} chains;

static uint64_t next_in_chain(rf_cursor c)
{
    return rf_take_u32(&c) % (FILE_BYTES - 4);
}

static rf_status follow_chain(void *user, size_t chain, rf_error *err)
{
    chains *c = user;
    uint64_t at = 0;
    c->runs++;
    for (int level = 0; level < DEPTH; level++) {
        rf_cursor bytes;
        RF_TRY(rf_index_get(&c->index, c->rig->sources[chain], at, 4, &bytes, err));
        at = next_in_chain(bytes);
    }
    c->ends[chain] = at;
    return RF_OK;
}

static void test_round_trips_follow_the_depth_of_an_index(void **state)
{
    rig r = open_rig("scrambled");
    rf_cache cache;
    rf_cache_init(&cache);
    chains c = {.rig = &r};
    rf_index_init(&c.index, r.io, &cache, RF_MIB(1));
    require_ok(rf_index_run(&c.index, follow_chain, &c, CHAINS, &err));
    assert_in_range(c.runs, 2 * CHAINS, (DEPTH + 1) * CHAINS);
    for (size_t chain = 0; chain < CHAINS; chain++) {
        uint64_t at = 0;
        for (int level = 0; level < DEPTH; level++)
            at = next_in_chain(rf_cursor_over(contents + chain + at, 4));
        assert_int_equal(c.ends[chain], at);
    }

    uint64_t requests = r.io->requests;
    require_ok(rf_index_run(&c.index, follow_chain, &c, CHAINS, &err));
    assert_int_equal(r.io->requests, requests);

    c.index.allowance = 1000;
    assert_int_equal(rf_index_run(&c.index, follow_chain, &c, CHAINS, NULL), RF_ERR_UNSUPPORTED);
    rf_index_destroy(&c.index);
    rf_cache_destroy(&cache);
    close_rig(&r);
}

int main(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = DESCRIPTOR_LIMIT;
    setrlimit(RLIMIT_NOFILE, &limit);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(test_contract, "auto"),
        cmocka_unit_test_prestate(test_contract, "plain"),
        cmocka_unit_test_prestate(test_contract, "scrambled"),
        cmocka_unit_test(test_round_trips_follow_the_depth_of_an_index),
        cmocka_unit_test_prestate(test_contract_where_io_uring_is_forbidden, "auto"),
    };
    return cmocka_run_group_tests(tests, enter_temporary_folder, leave_temporary_folder);
}
