/* What /proc tells about one thread of another process, without stopping it. The sampler's thread. */
#pragma once

#include "core/base/base.h"

#include <sys/types.h>

enum { TASK_NAME_BYTES = 17 };

struct task_files {
    int process_folder;
    pid_t id;
    bool stays_open; /* the two files are read often */
    int schedule, place;
};

static inline struct task_files task_files_of(int process_folder, pid_t id)
{
    return (struct task_files){process_folder, id, .schedule = -1, .place = -1};
}

void task_files_close(struct task_files *files);

bool task_read_name(const struct task_files *files, char name[TASK_NAME_BYTES]);

/* All zeros if the kernel does not keep these. */
struct task_schedule {
    int64_t running_ns, queued_ns, turns;
};

struct task_schedule task_read_schedule(struct task_files *files);

struct task_place {
    enum { TASK_GONE, TASK_FORBIDDEN, TASK_RUNNING, TASK_BLOCKED } state;
    uint64_t sp, pc; /* if it is blocked */
};

struct task_place task_read_place(struct task_files *files);

/* Whether one of the process's descriptors is an io_uring. */
bool task_has_io_uring(int process_folder);
