#include "base/machine.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/checked.h"

unsigned rf_cpu_flags(void)
{
#if defined(__x86_64__)
    return __builtin_cpu_supports("avx2") ? RF_CPU_AVX2 : 0; /* each of those has F16C too */
#elif defined(__aarch64__)
    return RF_CPU_NEON;
#else
    return 0;
#endif
}

/* The nth number in a control file; 0 if the file is absent or says "max" or -1. */
static uint64_t read_control(const char *folder, const char *name, int nth)
{
    char path[PATH_MAX], text[64] = "";
    if (snprintf(path, sizeof path, "%s/%s", folder, name) >= (int)sizeof path)
        return 0;
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    char *at = fgets(text, sizeof text, file);
    fclose(file);
    long long value = 0;
    for (int i = 0; at && i <= nth; i++)
        value = strtoll(at, &at, 10);
    return value > 0 ? (uint64_t)value : 0;
}

static void tighten(rf_cgroup_limits *limits, const char *folder)
{
    uint64_t memory =
        read_control(folder, "memory.max", 0) + read_control(folder, "memory.limit_in_bytes", 0);
    uint64_t quota =
        read_control(folder, "cpu.max", 0) + read_control(folder, "cpu.cfs_quota_us", 0);
    uint64_t period =
        read_control(folder, "cpu.max", 1) + read_control(folder, "cpu.cfs_period_us", 0);
    if (memory)
        limits->memory = rf_min(limits->memory, memory);
    if (quota && period)
        limits->cores = rf_min(limits->cores, rf_ceil_div(quota, period));
}

rf_cgroup_limits rf_read_cgroup_limits(const char *membership, const char *root)
{
    rf_cgroup_limits limits = {UINT64_MAX, UINT64_MAX};
    FILE *file = fopen(membership, "re");
    if (!file)
        return limits;
    char line[PATH_MAX], folder[PATH_MAX];
    while (
        fgets(line, sizeof line, file)) { /* id:controllers:/group, no controllers in version 2 */
        line[strcspn(line, "\n")] = '\0';
        char *controllers = strchr(line, ':');
        char *group = controllers ? strchr(++controllers, ':') : NULL;
        if (!group)
            continue;
        *group++ = '\0';
        if (*controllers && !strstr(controllers, "memory") && !strstr(controllers, "cpu"))
            continue;
        for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
            *end = '\0';
            if (snprintf(folder, sizeof folder, "%s/%s%s", root, controllers, group) < PATH_MAX)
                tighten(&limits, folder);
        }
    }
    fclose(file);
    return limits;
}

static rf_cgroup_limits own_limits(void)
{
    return rf_read_cgroup_limits("/proc/self/cgroup", "/sys/fs/cgroup");
}

uint32_t rf_usable_cores(void)
{
    cpu_set_t set;
    long cores = sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set)
                                                             : sysconf(_SC_NPROCESSORS_ONLN);
    return (uint32_t)rf_min(cores > 0 ? (uint64_t)cores : 1, own_limits().cores);
}

uint64_t rf_usable_memory(void)
{
    uint64_t physical = rf_mul((uint64_t)sysconf(_SC_PHYS_PAGES), (uint64_t)sysconf(_SC_PAGESIZE));
    struct rlimit space = {RLIM_INFINITY, RLIM_INFINITY}, data = space;
    getrlimit(RLIMIT_AS, &space);
    getrlimit(RLIMIT_DATA, &data);
    return rf_min(rf_min(physical, own_limits().memory), rf_min(space.rlim_cur, data.rlim_cur));
}

uint32_t rf_local_ranks(void)
{
    static const char *const names[] = {"LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE",
                                        "SLURM_NTASKS_PER_NODE"};
    for (size_t i = 0; i < RF_COUNT_OF(names); i++) {
        const char *text = getenv(names[i]);
        long ranks = text ? strtol(text, NULL, 10) : 0;
        if (ranks > 0 && ranks <= UINT16_MAX)
            return (uint32_t)ranks;
    }
    return 1;
}
