/*
 * Notices that the process uses io_uring before it first waits for a ring, since such a wait needs the other kind of
 * timer (cpu_timer.h). The sampler finds, a little later, a ring that was set up with neither liburing nor syscall().
 */
#pragma once

#include "preload/linker/libraries.h"

/* For each library as it starts, on the thread that loads it. */
void io_uring_watch_library(const struct library *library);
