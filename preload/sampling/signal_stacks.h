/*
 * The stack that one thread's timer signal arrives on. Each thread for its own, in signal handlers too.
 *
 * A thread has one signal stack, and the program may set its own. That may be too small to share, or be freed while it
 * is still set, which is sound as long as no signal comes. So the kernel keeps ours, and the program's is hidden from
 * it: sigaltstack() reports that one, and handler_relay.h runs the program's handlers on it.
 */
#pragma once

#include "core/base/base.h"

#include <signal.h>

struct signal_stacks {
    char *ours;      /* mapped when it is first needed */
    stack_t hidden;  /* with a size of 0 if there is none */
    stack_t shared;  /* the program's, if the kernel has that after all */
    bool in_handler; /* a handler has moved to the hidden stack and not returned, so ours may hold its signal's frame */
};

/* Sets ours, unless the kernel has a stack of the program's that cannot be hidden. False if memory is short. */
bool signal_stacks_prepare(struct signal_stacks *stacks, bool may_hide);

/* Whether our signal fits on the shared stack, if there is one, beside a handler of the program's. */
bool signal_stacks_have_room(const struct signal_stacks *stacks);

bool signal_stacks_is_on_ours(const struct signal_stacks *stacks, const void *address);

/* sigaltstack(), as the program would find it without us. `stacks` is NULL in a thread that is not sampled. */
int signal_stacks_sigaltstack(const struct signal_stacks *stacks, const stack_t *stack, stack_t *old);

/* These give the kernel the hidden stack for the length of a handler. The first must be called on that stack. */
void signal_stacks_enter_handler(struct signal_stacks *stacks);
void signal_stacks_leave_handler(struct signal_stacks *stacks, stack_t hidden);

/* Leaves the thread as the program set it up, and `stacks` ready for another. */
void signal_stacks_release(struct signal_stacks *stacks);
