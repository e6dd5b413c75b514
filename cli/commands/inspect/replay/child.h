/*
 * Runs work in a child process with a time limit, since a kernel or a driver may crash or hang. Only children load
 * OpenCL, so each may choose its driver through the environment. The main thread.
 */
#pragma once

#include "core/base/fields.h"

struct child_task {
    /* Runs in the child, and changes the child's copy of `result`. */
    void (*run)(const void *context, void *result);
    const void *context;
    const struct layout *layout; /* of the result */
    int64_t limit_ns;            /* for each step: see child_step() */
};

/*
 * Replaces `result` with the child's copy, as it was when the child ended or last called child_publish(). Returns NULL,
 * or on the heap a clause that says what went wrong, such as "the driver crashed while it built the kernel".
 */
char *child_run(const struct child_task *task, void *result);

/* The rest is for the child. What it writes to stdout and stderr, such as a kernel's printf, is thrown away. */

/* Starts the time limit anew. `doing` completes "... while it ": say "built the kernel". */
void child_step(const char *doing);

/* Hands over the result so far, which then outlives a crash. */
void child_publish(void);

/* Publishes, and ends the child as if `run` had returned. */
_Noreturn void child_finish(void);

/* Publishes, and ends the child with this problem. */
_Noreturn PRINTF_LIKE(1) void child_fail(const char *format, ...);

/* Moves the parent's progress bar, to a share of this task from 0 to 1. */
void child_progress(double share);
