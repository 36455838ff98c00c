/* What this process may use of the machine. */
#ifndef RF_OS_MACHINE_H
#define RF_OS_MACHINE_H

#include <stdint.h>

enum rf_cpu_flags {
    RF_CPU_AVX2 = 1,
    RF_CPU_NEON = 2,
};

unsigned rf_cpu_flags(void);

/* This rank's share of the cores that `local_ranks` have together; at least 1. */
uint32_t rf_rank_cores(uint32_t local_ranks);
/* Physical memory, or the cgroup's limit if that is lower. */
uint64_t rf_usable_memory(void);
/* How many ranks share this machine, as the launcher's variables say; at least 1. */
uint32_t rf_local_ranks(void);
/* The same, but 0 if no launcher says. */
uint32_t rf_launcher_local_ranks(void);

typedef struct rf_cgroup_limits {
    uint64_t memory, cores, cpuset; /* the last two by quota and by list; UINT64_MAX: no limit */
} rf_cgroup_limits;

/* The tightest limits on the groups named in `membership` (/proc/self/cgroup) and their
 * ancestors, as mounted under `root` (/sys/fs/cgroup), in either version. */
rf_cgroup_limits rf_read_cgroup_limits(const char *membership, const char *root);

/* A launcher that binds its ranks has divided the cores already, so what is divided here is the
 * machine or the cgroup, and the cores that this process is `bound` to only cap the result. */
uint32_t rf_share_of_cores(uint64_t bound, uint64_t machine, rf_cgroup_limits limits,
                           uint32_t local_ranks);

#endif
