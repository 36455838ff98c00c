/* Every call that POSIX.1-2008 does not have, with ring.h and poller.h. linux/ implements them, and
 * posix/ is its twin in plain POSIX, which is slower and gives the same results. darwin/ replaces a
 * part of posix/. On Linux, all other files are compiled with only POSIX's declarations in sight.
 *
 * Unless it says otherwise, a function that returns an int gives 0, or -1 with errno set. */
#ifndef RF_OS_SYSTEM_H
#define RF_OS_SYSTEM_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Threads and the machine */

void rf_os_name_thread(pthread_t thread, const char *name);
/* The calling thread keeps its share of the cores, but puts no other aside when it wakes. */
void rf_os_never_preempt(void);
/* Waits until signalled, or until `deadline` on the rf_now_ns clock. */
void rf_os_wait_until(pthread_cond_t *cond, pthread_mutex_t *lock, uint64_t deadline);
/* The cores that this process may run on; 0 if that is not known. */
uint64_t rf_os_bound_cores(void);
int rf_os_random(void *out, size_t size);

/* Memory */

/* Whole pages, as large as the system has them. NULL if memory ran out. */
void *rf_os_map(size_t bytes);
void rf_os_unmap(void *data, size_t bytes);
/* Hints: these new bytes are about to be written; and much that malloc gave has been freed. */
void rf_os_populate(void *data, size_t bytes);
void rf_os_return_memory(void);
/* The first place where `wanted` lies in `bytes`, or NULL. */
const void *rf_os_search(const void *bytes, size_t size, const void *wanted, size_t wanted_size);

/* Descriptors. All are closed on exec. */

int rf_os_pipe(int ends[2]);
/* As mkstemp: gives a descriptor. */
int rf_os_make_temporary(char *pattern);
/* Gives a descriptor for reads and writes that pass the page cache by. */
int rf_os_open_direct(const char *path);
/* From now on, what is written to this descriptor goes to memory. */
void rf_os_divert_to_memory(int fd);

/* Reading */

typedef struct rf_file_info {
    bool is_regular;
    uint64_t size, modified_ns;
    uint64_t changed_ns; /* of the last change of any kind, which no program can set back */
    uint64_t device, inode;
    uint64_t born_ns; /* 0 where it is not recorded */
} rf_file_info;

int rf_os_file_info(int fd, rf_file_info *out);
/* As pread, of only what the page cache has. It fails with EAGAIN if that is nothing, and with any
 * other error if the file system cannot tell. */
ssize_t rf_os_read_cached(int fd, void *data, size_t size, uint64_t offset);
/* Hints: do not read ahead; and begin to read these bytes. */
void rf_os_advise_random(int fd);
void rf_os_advise_needed(int fd, uint64_t offset, uint64_t size);
bool rf_os_is_on_3fs(int fd);

/* Writing */

/* Gives an empty file this size, with all its blocks. */
int rf_os_allocate(int fd, uint64_t size);
/* Has the disk begin on the file's first bytes, or with 0 on all. It does not wait. */
void rf_os_start_write_back(int fd, uint64_t size);
/* As fsync and fdatasync, but also where those stop at the drive's own cache. */
int rf_os_sync(int fd);
int rf_os_sync_data(int fd);
/* Makes all of the file system durable. It may fail with ENOSYS. */
int rf_os_sync_file_system(int fd);
/* Makes `to` a copy that shares the blocks, where the file system can. */
bool rf_os_clone(int from, int to);
/* As a read and a write, at the descriptors' own offsets. */
ssize_t rf_os_copy(int from, int to, size_t most);
/* Each is one step. They fail with ENOSYS where the file system has no such step. */
int rf_os_rename_if_absent(const char *from, const char *to);
int rf_os_exchange(const char *a, const char *b);

/* Locks. The system lets go of them when their holder dies, however that happens. */

typedef struct rf_file_lock {
    int fd;
    size_t slot; /* the back end's own */
} rf_file_lock;

/* Opens the file, with O_RDWR and these flags, and shuts out all others who lock this path, in this
 * process too. Unless it `waits`, it fails with EWOULDBLOCK. Some cluster file systems have no
 * locks, and there it only opens the file. */
int rf_os_lock(const char *path, int flags, mode_t mode, bool waits, rf_file_lock *out);
/* Closes the file too. */
void rf_os_unlock(const rf_file_lock *lock);
/* Marks a number as in use, until the descriptor is given to rf_os_close_marked. */
void rf_os_mark(int fd, uint32_t number);
void rf_os_close_marked(int fd);
/* By another descriptor of the file. True if it cannot tell. */
bool rf_os_is_marked(int fd, uint32_t number);

#endif
