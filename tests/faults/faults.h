/* Makes one call of the library's fail. */
#ifndef RF_TESTS_FAULTS_H
#define RF_TESTS_FAULTS_H

#include <stdbool.h>
#include <stdint.h>

typedef enum fault_kind {
    FAULT_ALLOCATION,
    FAULT_READ, /* or the opening of a file or folder */
    FAULT_WRITE,
    FAULT_THREAD,
    FAULT_KINDS,
} fault_kind;

void fault_arm(fault_kind kind, uint64_t nth);
/* Returns whether it fired. */
bool fault_disarm(void);

#endif
