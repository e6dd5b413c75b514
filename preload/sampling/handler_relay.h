/*
 * Runs the program's signal handlers on the signal stack that it set, which the kernel does not know of
 * (signal_stacks.h). The kernel is given the relay in place of each handler with SA_ONSTACK. Any thread, and handlers.
 */
#pragma once

#include "core/base/base.h"

#include <signal.h>

/* Before the first thread is sampled. It lasts into forked children. */
void handler_relay_start(void);

/* Does sigaction() by way of `set`, and keeps the relay out of the program's sight. */
int handler_relay_sigaction(int number, const struct sigaction *action, struct sigaction *old,
                            __typeof__(sigaction) *set);

/* The program's handler if this is the relay, and otherwise the same. */
sighandler_t handler_relay_hide(int number, sighandler_t handler);
