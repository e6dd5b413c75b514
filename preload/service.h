/*
 * The service thread: it folds the store, keeps it supplied, takes the snapshots and writes the profile.
 *
 * It has a table of descriptors of its own, so nothing that the program closes or opens can cross with its files.
 * It never calls a driver, so a driver that hangs cannot cost the profile.
 */
#pragma once

#include "core/capture.h"

void service_start(void);

/* These are safe in a signal handler. */
void service_wake(void);
bool service_is_this_thread(void);
void service_note_progress(void);

/* Has the profile written. Gives up at `deadline_ns` on the monotonic clock, or when the thread gets nowhere. */
void service_finish(enum end_reason reason, int64_t deadline_ns);
