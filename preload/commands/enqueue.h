/*
 * Records a call that enqueues a command, and takes an event for it. On the calling thread.
 *
 *     struct enqueue command;
 *     command_begin(&command, API_clEnqueueFoo, KIND_OTHER, queue, blocking, wait_count, wait_list, event);
 *     cl_int status = next.clEnqueueFoo(queue, ..., wait_count, wait_list, command.event);
 *     return command_end(&command, status);
 *
 * Until the driver has accepted the call, no argument can be trusted enough to follow it or to ask about it.
 */
#pragma once

#include "preload/commands/collect.h"
#include "preload/commands/poll.h"
#include "preload/record/call.h"

struct enqueue {
    struct detail detail;
    struct call call;
    struct thread *thread;
    bool is_command; /* it is recorded as one, and not only as a call */
    cl_command_queue queue_handle;
    struct queue *queue;
    cl_uint wait_count;
    const cl_event *wait_list;
    cl_event *event; /* what to pass to the driver */
    cl_event own_event, start_marker;
    bool untimed;
    int64_t blocks_since_ns; /* of a blocking call that may not be timed */
};

ALWAYS_INLINE enum mode mode_for_kind(enum command_kind kind)
{
    return kind == KIND_KERNEL ? MODE_KERNELS : kind == KIND_TRANSFER ? MODE_MEMORY : MODE_OPEN;
}

/* Word by word: for a literal the compiler picks a string instruction, which is slow to start. */
ALWAYS_INLINE void clear_detail(struct detail *detail)
{
#pragma GCC unroll 32
    for (int i = 0; i < DETAIL_MEMBERS; i++)
        ((int64_t *)detail)[i] = 0;
}

/* All that can be done before the call's time starts. It must be inlined into the wrapper, whose caller is the site. */
ALWAYS_INLINE void command_prepare(struct enqueue *command, enum api api, enum command_kind kind,
                                   cl_command_queue queue, bool blocking, cl_uint wait_count, const cl_event *wait_list,
                                   cl_event *event)
{
    struct thread *thread = thread_get();
    unsigned mode = mode_now();
    /* A driver that is linked directly may carry out one enqueue function by calling another. */
    command->is_command =
        likely(thread) && likely(!thread->enqueuing++) && likely(mode_records(mode, mode_for_kind(kind)));
    bool recorded = command->is_command || (thread && mode_records(mode, MODE_DETAILED));
    command->thread = thread;
    command->call.thread = recorded ? thread : NULL;
    command->call.api = api;
    command->event = event;
    command->own_event = command->start_marker = NULL;
    command->queue_handle = queue;
    command->wait_count = wait_count;
    command->wait_list = wait_list;
    /* Even a command that is not recorded can be waited for, and so cover some that are. */
    bool matters = recorded || blocking || event || wait_count;
    command->queue = likely(thread) && matters && likely(thread->enqueuing == 1) ? queue_find(queue) : NULL;
    if (likely(recorded))
        clear_detail(&command->detail);
    command->detail.flags = blocking ? COMMAND_BLOCKING : 0;
    if (blocking) {
        poll_before_wait(command->queue);
        command->blocks_since_ns = recorded && !(mode & MODE_SAMPLED) ? 0 : clock_now();
    }
    if (unlikely(!recorded))
        return;
    command->detail.api = api;
    command->detail.kind = kind;
    command->detail.site = command->call.site = mode & MODE_DETAILED ? CALL_SITE() : 0;
    command->untimed = false;
}

ALWAYS_INLINE void command_start(struct enqueue *command)
{
    if (unlikely(!command->call.thread))
        return;
    bool timed = mode_samples(&command->thread->random, mode_now());
    if (command->is_command && timed && !command->event)
        command->event = &command->own_event;
    call_open(&command->call, timed);
}

ALWAYS_INLINE void command_begin(struct enqueue *command, enum api api, enum command_kind kind, cl_command_queue queue,
                                 bool blocking, cl_uint wait_count, const cl_event *wait_list, cl_event *event)
{
    command_prepare(command, api, kind, queue, blocking, wait_count, wait_list, event);
    command_start(command);
}

/* Stops the call's clock. True if the command is recorded and was accepted, so that its details should be filled in. */
ALWAYS_INLINE bool command_returned(struct enqueue *command, cl_int status)
{
    command->detail.status = status;
    if (unlikely(!command->call.thread))
        return false;
    call_close(&command->call);
    bool accepted = likely(command->is_command) && likely(status == CL_SUCCESS);
    if (unlikely(accepted && !command->queue))
        command->queue = queue_discover(command->queue_handle);
    return accepted;
}

void command_record(struct enqueue *command);

/* After command_returned(). Returns the call's status. */
ALWAYS_INLINE cl_int command_finish(struct enqueue *command)
{
    if (likely(command->thread))
        command->thread->enqueuing--;
    if (command->call.thread || command->queue)
        command_record(command);
    return (cl_int)command->detail.status;
}

ALWAYS_INLINE cl_int command_end(struct enqueue *command, cl_int status)
{
    command_returned(command, status);
    return command_finish(command);
}

/* Whether its wait list holds a user event, or one of another queue. */
bool command_waits_elsewhere(const struct enqueue *command);
