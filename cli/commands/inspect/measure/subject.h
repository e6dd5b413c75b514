/* A saved launch that is being measured, and how the user wants that done. The main thread. */
#pragma once

#include "cli/commands/inspect/replay/child.h"
#include "cli/commands/inspect/replay/replay.h"

struct measure_settings {
    const char *device;    /* a part of its name, or NULL for the program's */
    int64_t timeout_ns;    /* for one build or one launch */
    int64_t trial_time_ns; /* for all the trials of one kernel */
    double tolerance;      /* or NAN for the defaults */
    bool remeasure;        /* whether to ignore the cache of the device's limits */
};

typedef LIST(int64_t) index_list;

struct subject {
    const struct clkernel *saved;
    const struct measure_settings *settings;
    /*
     * The memory that the kernel overwrites with what it already holds, as in a program that repeats a launch. Checks
     * clear it first, since otherwise a kernel that does nothing would pass them.
     */
    index_list stale_outputs;
};

/* For a child. */
static inline struct open_device subject_open_device(const struct subject *subject)
{
    const struct clkernel_device *own = &subject->saved->device;
    return subject->settings->device ? device_open(own, NULL, subject->settings->device)
                                     : device_open(own, own->platform, own->name);
}

/* The context of a child that has a budget of time. */
struct timed_subject {
    const struct subject *subject;
    int64_t budget_ns;
};

/* Calls `run` in a child, with a struct timed_subject. Returns what child_run() does. */
static inline char *subject_run_for(const struct subject *subject, int64_t budget_ns,
                                    void (*run)(const void *timed_subject, void *inspection),
                                    struct inspection *inspection)
{
    struct timed_subject timed = {subject, budget_ns};
    return child_run(&(struct child_task){run, &timed, &inspection_layout, subject->settings->timeout_ns}, inspection);
}
