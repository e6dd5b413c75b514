#include "cli/sampler/task_files.h"

#include "cli/sampler/surely.h"
#include "core/base/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void close_file(int *fd)
{
    int error = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = error;
}

void task_files_close(struct task_files *files)
{
    close_file(&files->schedule);
    close_file(&files->place);
}

/* Leaves the file open in `*fd`. */
static bool read_file(const struct task_files *files, const char *name, int *fd, char *text, size_t size)
{
    if (*fd < 0) {
        char path[64];
        snprintf(path, sizeof path, "task/%d/%s", files->id, name);
        *fd = openat(files->process_folder, path, O_RDONLY | O_CLOEXEC);
    }
    return *fd >= 0 && read_small_fd(*fd, text, size);
}

bool task_read_name(const struct task_files *files, char name[TASK_NAME_BYTES])
{
    int fd = -1;
    bool read = read_file(files, "comm", &fd, name, TASK_NAME_BYTES);
    close_file(&fd);
    if (read)
        *strchrnul(name, '\n') = '\0';
    return read;
}

struct task_schedule task_read_schedule(struct task_files *files)
{
    char text[80], *at = text;
    struct task_schedule schedule = {0};
    if (read_file(files, "schedstat", &files->schedule, text, sizeof text)) {
        schedule.running_ns = strtoll(at, &at, 10);
        schedule.queued_ns = strtoll(at, &at, 10);
        schedule.turns = strtoll(at, &at, 10);
    }
    if (!files->stays_open)
        close_file(&files->schedule);
    return schedule;
}

/* The file says "running", or gives a system call and its arguments, and last the two registers. */
struct task_place task_read_place(struct task_files *files)
{
    char text[256];
    errno = 0;
    bool read = read_file(files, "syscall", &files->place, text, sizeof text);
    if (!files->stays_open)
        close_file(&files->place);
    if (!read)
        return (struct task_place){errno == EPERM || errno == EACCES ? TASK_FORBIDDEN : TASK_GONE};
    char *pc = strrchr(text, ' '), *sp = pc ? memrchr(text, ' ', (size_t)(pc - text)) : NULL;
    if (!sp)
        return (struct task_place){TASK_RUNNING};
    struct task_place place = {TASK_BLOCKED, strtoull(sp, NULL, 16), strtoull(pc, NULL, 16)};
    return place.pc ? place : (struct task_place){TASK_GONE};
}

bool task_has_io_uring(int process_folder)
{
    static const char wanted[] = "anon_inode:[io_uring]";
    int fd = openat(process_folder, "fd", O_RDONLY | O_CLOEXEC);
    DIR *descriptors = fd >= 0 ? surely(fdopendir(fd)) : NULL;
    bool found = false;
    for (const struct dirent *entry; descriptors && !found && (entry = readdir(descriptors));) {
        char link[sizeof wanted] = "";
        found = readlinkat(fd, entry->d_name, link, sizeof link - 1) > 0 && !strcmp(link, wanted);
    }
    if (descriptors)
        closedir(descriptors);
    return found;
}
