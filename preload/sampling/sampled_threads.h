/*
 * Gives each of the program's threads a timer, and a stack for the timer's signal, so that its own stack may be as
 * small and as full as it likes. Each thread for itself.
 */
#pragma once

#include "core/samples/channel.h"

#include <pthread.h>
#include <signal.h>

/* Once in each process. Returns the time between a running thread's samples. */
int64_t sampled_threads_init(int64_t wanted_interval_ns);

/* For a thread that was not started by sampled_threads_create(). False if it has no timer. */
bool sampled_threads_add_self(void);

/* pthread_create(). A thread that a driver starts is not sampled, and neither are those that it starts in turn. */
int sampled_threads_create(pthread_t *id, const pthread_attr_t *attributes, void *(*function)(void *), void *argument,
                           bool is_drivers);

/* This thread has made its first call. `chunk_ref` is as in struct channel_thread. */
void sampled_threads_note_opencl(const void *chunk_ref);

/* sigaltstack(), as the program would find it without our stack. */
int sampled_threads_sigaltstack(const stack_t *stack, stack_t *old);

/* The program's signal stack, if the signal with this context has come on ours in its place. Else of size 0. */
stack_t sampled_threads_hidden_stack(const void *context);

/* Around a handler that runs on that stack, with all signals blocked. The first is called on it. */
void sampled_threads_enter_handler(void);
void sampled_threads_leave_handler(stack_t hidden);

/* This thread is about to use io_uring. Others change their timers then, or at their next sample. */
void sampled_threads_note_io_uring(void);

/* Why some thread goes without a timer, or NULL. Any thread of ours, now and then. */
const char *sampled_threads_problem(const struct channel *channel);

/* For a forked child, which has no timers and no other threads. */
void sampled_threads_forget(void);
