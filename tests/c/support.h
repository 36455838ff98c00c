#ifndef RF_TESTS_SUPPORT_H
#define RF_TESTS_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include <reelfeed/reelfeed.h>

#include "base/alloc.h"
#include "base/checked.h"
#include "base/hash.h"

/* Ends the test as cmocka's assertions do, but so that analysers can tell. */
#define require(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fail_msg("%s", #condition);                                                            \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

/* For a call that is given &err. */
#define require_ok(call)                                                                           \
    do {                                                                                           \
        rf_error err = {0};                                                                        \
        if ((call) != RF_OK) {                                                                     \
            fail_msg("%s: %s", #call, err.message);                                                \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

static inline uint64_t random_below(uint64_t *state, uint64_t bound)
{
    return rf_mix64(*state += RF_GOLDEN_RATIO) % bound;
}

/* Group set-up and tear-down: the tests run inside a new folder, which is then removed. */
int enter_temporary_folder(void **state);
int leave_temporary_folder(void **state);
void write_file(const char *path, const void *data, size_t size);
/* So that the next reads go to the disk. */
void drop_from_page_cache(const char *path);
size_t count_descriptors(void);
/* Runs it with each allocation failing in turn. It must say so or succeed, and leak nothing. */
void sweep_allocations(rf_status (*run)(rf_error *err));

#endif
