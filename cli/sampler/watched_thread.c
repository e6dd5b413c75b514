#include "cli/sampler/watched_thread.h"

#include "core/format/file_layout.h"

#include <unistd.h>

#define SHORTEST_PREEMPTION_NS (200 * MICROSECOND)
#define MOST_MISSED_NS (100 * MILLISECOND)

/* A thread that has long been blocked is polled this often within that length of time, and errs by one such step. */
enum { POLLS_PER_BLOCK = 32 };
#define LONGEST_BACKOFF_NS (250 * MILLISECOND)

/* A poll makes up for this share of the blocked time that earlier ones have missed. */
enum { CORRECTION_POLLS = 16 };

static int64_t read_open_call(struct address_space *space, uint64_t chunk_ref)
{
    uint64_t chunk = 0;
    int64_t call = 0;
    if (chunk_ref && address_space_read(space, &chunk, chunk_ref, sizeof chunk))
        address_space_read(space, &call, chunk + offsetof(struct chunk, open_call), sizeof call);
    return call;
}

static size_t read_python_stack(struct watched_thread *thread, struct stack_table *table, struct python_frame *frames)
{
    const struct python *python = &table->python;
    if (!stack_table_finds_python(table))
        return 0;
    if (!thread->python_state || !python_is_thread(python, thread->python_state, thread->files.id))
        thread->python_state = python_find_thread(python, thread->files.id);
    uint64_t cursor = python_first_cursor(python, python_thread_link(python, thread->python_state));
    return (size_t)python_read_stack(python, cursor, frames, MOST_PYTHON_FRAMES);
}

/* The thread may wake at any moment, so all that it would change is read before anything is looked up. */
static struct known_stack read_blocked_stack(struct watched_thread *thread, struct stack_table *table,
                                             struct task_place place, uint64_t chunk_ref)
{
    enum { COPIED_BYTES = 8 << 10 };
    uint8_t bytes[COPIED_BYTES];
    struct stack_copy copy = {place.sp, bytes,
                              (size_t)max64(pread(table->space->memory, bytes, sizeof bytes, (off_t)place.sp), 0)};
    struct raw_stack raw;
    address_space_forget_pages(table->space);
    raw.open_call = read_open_call(table->space, chunk_ref);
    raw.python_count = read_python_stack(thread, table, raw.python);
    raw.is_blocked = true;
    struct registers registers = {.known = UINT64_C(1) << REGISTER_SP | UINT64_C(1) << REGISTER_PC};
    registers.values[REGISTER_SP] = place.sp;
    registers.values[REGISTER_PC] = place.pc;
    raw.native_count = unwind(table->space, registers, copy, raw.native);
    return stack_table_add(table, &raw);
}

enum poll_result watched_thread_poll(struct watched_thread *thread, struct stack_table *table, uint64_t chunk_ref)
{
    struct task_schedule schedule = task_read_schedule(&thread->files), before = thread->schedule;
    thread->schedule = schedule;
    thread->polled_ns = channel_now_ns(table->channel);
    if (thread->blocked_in.id && schedule.turns && !memcmp(&schedule, &before, sizeof schedule))
        return POLL_STILL_BLOCKED;
    struct task_place place = task_read_place(&thread->files);
    if (place.state == TASK_FORBIDDEN)
        return POLL_FORBIDDEN;
    thread->was_running = place.state == TASK_RUNNING;
    thread->blocked_in =
        place.state == TASK_BLOCKED ? read_blocked_stack(thread, table, place, chunk_ref) : (struct known_stack){0};
    return thread->blocked_in.id ? POLL_NEWLY_BLOCKED : thread->was_running ? POLL_RUNNING : POLL_NOTHING;
}

/* The scheduler's counts between two polls. Returns for how long the thread was blocked or waking up, or UNMEASURED. */
static int64_t count_time_off_cpu(struct watched_thread *thread, const struct watched_thread *before)
{
    if (!before->files.stays_open || !before->schedule.turns || !thread->schedule.turns)
        return UNMEASURED;
    /* A shorter wait for a CPU is that after waking up, which belongs with the sleep. */
    int64_t queued_ns = thread->schedule.queued_ns - before->schedule.queued_ns;
    int64_t preempted_ns = before->was_running && queued_ns > SHORTEST_PREEMPTION_NS ? queued_ns : 0;
    thread->queued_ns += preempted_ns;
    return thread->polled_ns - before->polled_ns - (thread->schedule.running_ns - before->schedule.running_ns) -
           preempted_ns;
}

/*
 * Polls miss some of a short sleep: it has not begun or is over as far as /proc can tell, or our own timer ends it. The
 * scheduler knows the true total, so the weights are drawn toward that, slowly enough not to favour any one sleep.
 */
static int64_t correct_weight(struct watched_thread *thread, enum poll_result result, int64_t weight_ns,
                              int64_t blocked_ns)
{
    int64_t most_ns = CORRECTION_POLLS * weight_ns;
    if (result == POLL_NEWLY_BLOCKED)
        weight_ns += clamp64(thread->missed_ns, -most_ns / 2, most_ns) / CORRECTION_POLLS;
    if (blocked_ns != UNMEASURED && result != POLL_STILL_BLOCKED)
        thread->missed_ns = clamp64(thread->missed_ns + blocked_ns - (thread->blocked_in.id ? weight_ns : 0),
                                    -MOST_MISSED_NS, MOST_MISSED_NS);
    return weight_ns;
}

enum poll_result watched_thread_poll_if_due(struct watched_thread *thread, struct stack_table *table,
                                            uint64_t chunk_ref, struct poll_plan plan, int64_t *weight_ns)
{
    if (plan.planned_ns < thread->due_ns)
        return POLL_NOTHING;
    struct watched_thread before = *thread;
    thread->files.stays_open = true;
    enum poll_result result = watched_thread_poll(thread, table, chunk_ref);
    /* A late round has often waited for this very thread to block, so its delay counts only if that is ruled out. */
    int64_t since_ns = !before.files.stays_open       ? plan.round_interval_ns
                       : result == POLL_STILL_BLOCKED ? thread->polled_ns - before.polled_ns
                                                      : max64(plan.planned_ns - before.polled_ns, 1);
    *weight_ns = correct_weight(thread, result, since_ns, count_time_off_cpu(thread, &before));
    if (result != POLL_STILL_BLOCKED)
        thread->blocked_since_ns = thread->polled_ns;
    int64_t backoff_ns = min64((thread->polled_ns - thread->blocked_since_ns) / POLLS_PER_BLOCK, LONGEST_BACKOFF_NS);
    thread->due_ns = thread->polled_ns + max64(backoff_ns, plan.wanted_interval_ns) - plan.round_interval_ns;
    return result;
}
