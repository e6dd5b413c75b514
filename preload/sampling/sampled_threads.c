#include "preload/sampling/sampled_threads.h"

#include "core/base/system_calls.h"
#include "preload/os/own_threads.h"
#include "preload/os/preserve.h"
#include "preload/sampling/cpu_timer.h"
#include "preload/sampling/handover.h"
#include "preload/sampling/signal_stacks.h"
#include "preload/sampling/snapshot.h"

#include <sys/resource.h>

/* glibc keeps a thread's descriptor at the top of its stack, and that is smaller than this. */
enum { DESCRIPTOR_BYTES = 8 << 10 };

extern void *__libc_stack_end; // NOLINT(bugprone-reserved-identifier)

/* Rows correspond to those of the channel's `threads`. One passes to a new thread with its signal stack. */
static struct thread_row {
    _Atomic bool in_use;
    struct signal_stacks stacks;
    const char *_Atomic stack_problem;         /* why it has no timer for now */
    const char *_Atomic noticed_stack_problem; /* the same, when sampled_threads_problem() last looked */
    struct cpu_timer timer;
    struct snapshot_source source;
    unsigned expiries;
    struct {
        void *(*function)(void *);
        void *argument;
        size_t stack_bytes;
        bool is_drivers;
    } start;
} rows[CHANNEL_THREADS];

static EARLY struct {
    int64_t interval_ns;
    size_t first_stack_bytes;
    pthread_key_t ending;
    bool has_key;
    const char *_Atomic problem;
} threads;

static THREAD_LOCAL struct thread_row *own_row;
static THREAD_LOCAL bool is_unsampled; /* it is a driver's, or is ending */

static struct channel_thread *shared_row(struct channel *channel, const struct thread_row *row)
{
    return &channel->threads[row - rows];
}

/* Why our signal must not come on the stack of the program's that the kernel has, or NULL. */
static const char *find_stack_problem(const struct thread_row *row)
{
    uintptr_t shared = (uintptr_t)row->stacks.shared.ss_sp;
    /* Its frame may have returned, and others may be in its place. */
    if (shared && shared >= row->source.stack_low && shared < row->source.stack_high)
        return "a thread's signal stack lies within its own stack, so it is seen only while it waits";
    if (!signal_stacks_have_room(&row->stacks))
        return "a thread's signal stack is too small to share, so it is seen only while it waits";
    return NULL;
}

static void update_timer(struct thread_row *row, const struct channel *channel)
{
    row->stack_problem = find_stack_problem(row);
    bool wanted = !row->stack_problem && !channel->is_closed;
    if (!wanted || (channel->uses_io_uring && !row->timer.counts_user_time_only))
        cpu_timer_stop(&row->timer);
    if (wanted && !row->timer.is_running && !cpu_timer_start(&row->timer, channel->uses_io_uring))
        threads.problem = "the kernel refused a timer, so a thread is seen only while it waits";
}

static void on_expiry(const ucontext_t *context, int64_t expiries)
{
    struct thread_row *row = own_row;
    struct channel *channel = sampling_channel;
    if (!row || !channel || !row->timer.is_running)
        return;
    update_timer(row, channel);
    unsigned stride = (unsigned)max64(load_relaxed(&channel->stride), 1);
    if (!channel->is_closed && row->expiries++ % stride == 0)
        snapshot_take(channel, &row->source, context, expiries * stride * threads.interval_ns);
}

/* Sees to a signal stack, and starts or stops the timer to suit. */
static void prepare_for_signals(struct thread_row *row, struct channel *channel, bool may_hide)
{
    if (signal_stacks_prepare(&row->stacks, may_hide)) {
        update_timer(row, channel);
        if (row->stack_problem)
            threads.problem = row->stack_problem;
    } else {
        cpu_timer_stop(&row->timer);
        threads.problem = "there was no memory for a signal stack, so a thread is seen only while it waits";
    }
}

/* The sampler looks at no row beyond the last that was announced. */
static void announce_row(struct channel *channel, const struct thread_row *row)
{
    int32_t needed = (int32_t)(row - rows) + 1;
    for (int32_t old = 0; !atomic_compare_exchange_weak(&channel->thread_rows, &old, needed) && old < needed;)
        ;
}

static struct thread_row *claim_row(struct channel *channel)
{
    for (struct thread_row *row = rows; row < rows + CHANNEL_THREADS; row++) {
        if (load_relaxed(&row->in_use) || atomic_exchange(&row->in_use, true))
            continue;
        announce_row(channel, row);
        return row;
    }
    threads.problem = "threads beyond 1,024 at once are left out";
    return NULL;
}

static void end_thread(void *unused)
{
    (void)unused;
    KEEP_ERRNO;
    struct thread_row *row = own_row;
    struct channel *channel = handover_own_channel();
    if (!row || !channel)
        return;
    cpu_timer_stop(&row->timer);
    is_unsampled = true;
    own_row = NULL;
    shared_row(channel, row)->id = 0;
    signal_stacks_release(&row->stacks);
    row->stack_problem = NULL;
    row->in_use = false;
}

static void begin_thread(struct thread_row *row, struct channel *channel, uintptr_t stack_low, uintptr_t stack_high)
{
    struct channel_thread *shared = shared_row(channel, row);
    row->source = (struct snapshot_source){(int32_t)(row - rows), stack_low, stack_high};
    row->expiries = (unsigned)own_thread_id();
    shared->chunk_ref = 0;
    shared->calls_opencl = row == rows && !channel->has_session;
    shared->id = own_thread_id();
    own_row = row;
    pthread_setspecific(threads.ending, row);
    prepare_for_signals(row, channel, false);
}

int64_t sampled_threads_init(int64_t wanted_interval_ns)
{
    threads.has_key = threads.has_key || !pthread_key_create(&threads.ending, end_thread);
    /* The kernel maps nothing else within the limit that the program began with. A child may have a higher one. */
    struct rlimit limit;
    if (!threads.first_stack_bytes && !getrlimit(RLIMIT_STACK, &limit))
        threads.first_stack_bytes = limit.rlim_cur < (rlim_t)GIB ? limit.rlim_cur : GIB;
    threads.interval_ns = cpu_timer_init(wanted_interval_ns, on_expiry);
    return threads.interval_ns;
}

bool sampled_threads_add_self(void)
{
    struct channel *channel = handover_own_channel();
    struct thread_row *row = !channel || !threads.has_key ? NULL : own_row ? own_row : claim_row(channel);
    if (!row)
        return false;
    /* A thread that has forked keeps its row, but the channel is new. */
    announce_row(channel, row);
    cpu_timer_keep_handler();
    /* Only the first thread's stack is known here. */
    uintptr_t top = (uintptr_t)__libc_stack_end;
    begin_thread(row, channel, top - threads.first_stack_bytes, top);
    return row->timer.is_running;
}

/* Out of line, so that run_created_thread() keeps next to nothing on the stack. */
static __attribute__((noinline)) void begin_created_thread(struct thread_row *row)
{
    KEEP_ERRNO;
    is_unsampled = row->start.is_drivers;
    if (is_unsampled)
        row->in_use = false;
    else
        begin_thread(row, sampling_channel, (uintptr_t)pthread_self() + DESCRIPTOR_BYTES - row->start.stack_bytes,
                     (uintptr_t)pthread_self());
}

UNSEEN static void *run_created_thread(void *row)
{
    void *(*function)(void *) = ((struct thread_row *)row)->start.function;
    void *argument = ((struct thread_row *)row)->start.argument;
    begin_created_thread(row);
    return function(argument);
}

/* 0 if it cannot be told. */
static size_t stack_bytes_of(const pthread_attr_t *attributes)
{
    pthread_attr_t defaults;
    size_t bytes = 0;
    pthread_attr_init(&defaults);
    pthread_attr_getstacksize(attributes ? attributes : &defaults, &bytes);
    pthread_attr_destroy(&defaults);
    return bytes;
}

UNSEEN int sampled_threads_create(pthread_t *id, const pthread_attr_t *attributes, void *(*function)(void *),
                                  void *argument, bool is_drivers)
{
    struct channel *channel = handover_own_channel();
    struct thread_row *row = channel && threads.has_key && !channel->is_closed ? claim_row(channel) : NULL;
    if (row)
        row->start =
            (__typeof__(row->start)){function, argument, stack_bytes_of(attributes), is_drivers || is_unsampled};
    thread_creator *create = find_thread_creator(CREATOR_NEXT);
    int error = row ? create(id, attributes, run_created_thread, row) : create(id, attributes, function, argument);
    if (error && row)
        row->in_use = false;
    if (channel) {
        KEEP_ERRNO;
        cpu_timer_keep_handler();
    }
    return error;
}

void sampled_threads_note_opencl(const void *chunk_ref)
{
    struct channel *channel = handover_own_channel();
    if (!channel || is_unsampled)
        return;
    if (!own_row)
        sampled_threads_add_self();
    /* The first thread stood in for whichever would come to call OpenCL. */
    if (!channel->threads[0].chunk_ref)
        channel->threads[0].calls_opencl = false;
    if (own_row) {
        shared_row(channel, own_row)->chunk_ref = (uintptr_t)chunk_ref;
        shared_row(channel, own_row)->calls_opencl = true;
    }
}

int sampled_threads_sigaltstack(const stack_t *stack, stack_t *old)
{
    struct thread_row *row = own_row;
    struct channel *channel = row && stack ? handover_own_channel() : NULL;
    /* For a moment the thread may have no signal stack, or the program's. */
    if (channel)
        cpu_timer_stop(&row->timer);
    int result = signal_stacks_sigaltstack(row ? &row->stacks : NULL, stack, old);
    KEEP_ERRNO;
    if (channel)
        prepare_for_signals(row, channel, !result);
    return result;
}

stack_t sampled_threads_hidden_stack(const void *context)
{
    const struct thread_row *row = own_row;
    return row && signal_stacks_is_on_ours(&row->stacks, context) &&
                   signal_stacks_is_on_ours(&row->stacks, __builtin_frame_address(0))
               ? row->stacks.hidden
               : (stack_t){0};
}

static void update_own_timer(void)
{
    struct channel *channel = own_row ? handover_own_channel() : NULL;
    if (channel)
        update_timer(own_row, channel);
}

void sampled_threads_enter_handler(void)
{
    KEEP_ERRNO;
    signal_stacks_enter_handler(&own_row->stacks);
    update_own_timer();
}

void sampled_threads_leave_handler(stack_t hidden)
{
    KEEP_ERRNO;
    if (!own_row)
        return;
    signal_stacks_leave_handler(&own_row->stacks, hidden);
    own_row->noticed_stack_problem = NULL;
    update_own_timer();
}

void sampled_threads_note_io_uring(void)
{
    struct channel *channel = sampling_channel;
    if (!channel || (channel->uses_io_uring && (!own_row || own_row->timer.counts_user_time_only)))
        return;
    KEEP_ERRNO;
    channel->uses_io_uring = true;
    update_own_timer();
}

const char *sampled_threads_problem(const struct channel *channel)
{
    for (struct thread_row *row = rows; row < rows + min64(channel->thread_rows, CHANNEL_THREADS); row++) {
        /* A handler that stays away from one look to the next has most likely left by longjmp(). */
        const char *problem = row->stack_problem;
        if (problem && problem == row->noticed_stack_problem)
            threads.problem = problem;
        row->noticed_stack_problem = problem;
    }
    return threads.problem;
}

void sampled_threads_forget(void)
{
    int32_t used = sampling_channel ? sampling_channel->thread_rows : 0;
    for (struct thread_row *row = rows; row < rows + min64(used, CHANNEL_THREADS); row++) {
        row->in_use = row == own_row;
        row->timer.is_running = false;
        if (row != own_row) {
            row->stacks = (struct signal_stacks){row->stacks.ours};
            row->stack_problem = NULL;
        }
    }
    is_unsampled = false;
    threads.problem = NULL;
}
