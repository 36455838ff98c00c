/* The input is a folder: for each file a u8 and a u32 with the sizes of its path and of its
 * content, and then those. */
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/cursor.h"
#include "fuzz.h"
#include "os/path.h"
#include "read_dataset.h"

static void write_file(const char *root, rf_cursor name, rf_cursor content)
{
    char path[PATH_MAX];
    if (content.failed || !rf_path_stays_inside((const char *)name.at, name.left))
        return;
    snprintf(path, sizeof path, "%s/%.*s", root, (int)name.left, (const char *)name.at);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd >= 0 && (write(fd, content.at, content.left) < 0 || close(fd) != 0))
        abort();
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk)
{
    return remove(path);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char root[] = "/dev/shm/reelfeed-fuzz-XXXXXX";
    if (!mkdtemp(root))
        abort();
    for (rf_cursor c = rf_cursor_over(data, size); c.left;) {
        size_t name_size = rf_take_u8(&c), content_size = rf_take_u32(&c);
        rf_cursor name = rf_take_cursor(&c, name_size);
        write_file(root, name, rf_take_cursor(&c, rf_min(content_size, c.left)));
    }
    read_dataset(root);
    nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    return 0;
}
