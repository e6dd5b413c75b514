/* Joins our wrappers to whatever lies beneath them. Any thread. */
#pragma once

#include "preload/opencl.h"

/* Fills the empty entries with functions that fail. */
void dispatch_complete(union dispatch *table);

/*
 * The wrappers that lead to `target`, which must stay loaded. Objects carry their own driver, so only the calls that
 * a loader answers itself differ between the loaders of one process.
 */
const union dispatch *route_to(const union dispatch *target);

/* Set while the exports ask whether a loader passes calls through our layer. */
struct probe {
    const union dispatch *loader;
    bool reached;
};
extern INTERNAL THREAD_LOCAL struct probe *probe;

/* When this thread's first call began to load the drivers, which is part of that call's time. */
extern INTERNAL THREAD_LOCAL int64_t loading_since_ns;
