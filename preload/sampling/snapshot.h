/*
 * Copies a running thread's registers, the top of its stack and its Python frames to the channel. It is the work of
 * that thread's signal handler, so it takes no lock, allocates nothing, and needs under 1 KiB of stack.
 */
#pragma once

#include "core/samples/channel.h"

#include <ucontext.h>

/* What the handler knows of its thread. */
struct snapshot_source {
    int32_t row;                     /* in the channel's `threads` */
    uintptr_t stack_low, stack_high; /* all between the stack pointer and the latter is mapped, if it lies in here */
};

/* While the sampler is behind, only some calls take one, which stands for the others too. */
void snapshot_take(struct channel *channel, const struct snapshot_source *source, const ucontext_t *context,
                   int64_t weight_ns);

/* Lets snapshots have Python's frames, if it has been loaded. Not in a handler, and one thread at a time. */
void snapshot_look_for_python(struct channel *channel);

/* Keeps that Python loaded, since the handler calls it. Not while the program starts, when nothing can be unloaded. */
void snapshot_pin_python(void);
