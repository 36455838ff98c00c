#include "os/machine.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/checked.h"
#include "os/system.h"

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

/* Its first line, which is empty if there is no such file. */
static void read_line(const char *folder, const char *name, char *text, int size)
{
    char path[PATH_MAX];
    bool fits = snprintf(path, sizeof path, "%s/%s", folder, name) < (int)sizeof path;
    FILE *file = fits ? fopen(path, "re") : NULL;
    if (!file || !fgets(text, size, file))
        *text = '\0';
    if (file)
        fclose(file);
}

/* The nth number in a control file; 0 if the file is absent or says "max" or -1. */
static uint64_t read_control(const char *folder, const char *name, int nth)
{
    char text[64], *at = text;
    read_line(folder, name, text, sizeof text);
    long long value = 0;
    for (int i = 0; i <= nth; i++)
        value = strtoll(at, &at, 10);
    return value > 0 ? (uint64_t)value : 0;
}

/* The cores in a list such as "0-3,8"; 0 if the file is absent. */
static uint64_t count_listed(const char *folder, const char *name)
{
    char text[4096];
    read_line(folder, name, text, sizeof text);
    uint64_t count = 0;
    for (char *at = text; *at >= '0' && *at <= '9'; at += *at == ',') {
        uint64_t first = strtoull(at, &at, 10);
        count += 1 + (*at == '-' ? rf_sub(strtoull(at + 1, &at, 10), first) : 0);
    }
    return count;
}

static void tighten(rf_cgroup_limits *limits, const char *folder)
{
    uint64_t memory =
        read_control(folder, "memory.max", 0) + read_control(folder, "memory.limit_in_bytes", 0);
    uint64_t quota =
        read_control(folder, "cpu.max", 0) + read_control(folder, "cpu.cfs_quota_us", 0);
    uint64_t period =
        read_control(folder, "cpu.max", 1) + read_control(folder, "cpu.cfs_period_us", 0);
    uint64_t listed = count_listed(folder, "cpuset.cpus.effective") +
                      count_listed(folder, "cpuset.effective_cpus");
    if (listed)
        limits->cpuset = rf_min(limits->cpuset, listed);
    if (memory)
        limits->memory = rf_min(limits->memory, memory);
    if (quota && period)
        limits->cores = rf_min(limits->cores, rf_ceil_div(quota, period));
}

rf_cgroup_limits rf_read_cgroup_limits(const char *membership, const char *root)
{
    rf_cgroup_limits limits = {UINT64_MAX, UINT64_MAX, UINT64_MAX};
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

uint32_t rf_share_of_cores(uint64_t bound, uint64_t machine, rf_cgroup_limits limits,
                           uint32_t local_ranks)
{
    /* A list that is shorter than the mask is not that of this process's group. */
    uint64_t shared = limits.cpuset >= bound ? rf_min(machine, limits.cpuset) : machine;
    return (uint32_t)rf_max(rf_min(bound, rf_min(shared, limits.cores) / local_ranks), 1);
}

uint32_t rf_rank_cores(uint32_t local_ranks)
{

    long online = sysconf(_SC_NPROCESSORS_ONLN);
    uint64_t machine = online > 0 ? (uint64_t)online : 1;
    uint64_t bound = rf_os_bound_cores();
    return rf_share_of_cores(bound ? bound : machine, machine, own_limits(), local_ranks);
}

uint64_t rf_usable_memory(void)
{
    uint64_t physical = rf_mul((uint64_t)sysconf(_SC_PHYS_PAGES), (uint64_t)sysconf(_SC_PAGESIZE));
    struct rlimit space = {RLIM_INFINITY, RLIM_INFINITY}, data = space;
    getrlimit(RLIMIT_AS, &space);
    getrlimit(RLIMIT_DATA, &data);
    return rf_min(rf_min(physical, own_limits().memory), rf_min(space.rlim_cur, data.rlim_cur));
}

/* 0 unless the variable holds one. */
static uint32_t count_in(const char *variable)
{
    const char *text = getenv(variable);
    long count = text ? strtol(text, NULL, 10) : 0;
    return count > 0 && count <= UINT16_MAX ? (uint32_t)count : 0;
}

uint32_t rf_launcher_local_ranks(void)
{
    uint32_t ranks = count_in("LOCAL_WORLD_SIZE");
    if (!ranks)
        ranks = count_in("OMPI_COMM_WORLD_LOCAL_SIZE");
    if (!ranks) /* sbatch sets the first for a lone process too, which has no step */
        ranks =
            (uint32_t)rf_min(count_in("SLURM_NTASKS_PER_NODE"), count_in("SLURM_STEP_NUM_TASKS"));
    return ranks;
}

uint32_t rf_local_ranks(void)
{
    return (uint32_t)rf_max(rf_launcher_local_ranks(), 1);
}
