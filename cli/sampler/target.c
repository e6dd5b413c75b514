#include "cli/sampler/target.h"

#include "cli/sampler/surely.h"
#include "cli/sampler/watched_thread.h"
#include "core/base/hash.h"
#include "core/base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

/* Only threads that call OpenCL are polled in every round. A survey looks at the others, in case the program hangs. */
#define FIRST_SURVEY_NS (250 * MILLISECOND)
#define SURVEY_INTERVAL_NS SECOND
#define FULL_RATE_NS (200 * MILLISECOND)
enum { SURVEYS_PER_REFRESH = 8 };

struct target {
    pid_t pid;
    struct channel *channel;
    struct address_space space;
    struct outbox outbox;
    struct stack_table table;
    LIST(struct watched_thread) threads;
    size_t last_found;
    int64_t survey_due_ns, full_rate_until_ns;
    int32_t unloads, surveys;
    bool may_poll;
};

static void report_problem(struct target *target, const char *problem)
{
    outbox_add(&target->outbox, (struct fact){FACT_SAMPLING, .sampling = {true, problem}});
}

struct target *target_open(pid_t pid, struct channel *channel)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d", pid);
    struct target *target = surely(calloc(1, sizeof *target));
    *target = (struct target){pid, channel, .table = {channel, &target->space, &target->outbox}};
    address_space_open(&target->space, open(path, O_PATH | O_CLOEXEC));
    target->survey_due_ns = channel_now_ns(target->channel) + FIRST_SURVEY_NS;
    target->full_rate_until_ns = FULL_RATE_NS;
    target->may_poll = channel->pid == pid;
    if (!target->may_poll)
        report_problem(target, "the process has a PID namespace of its own, so threads are seen only while they run");
    if (target->space.folder >= 0)
        return target;
    target_close(target, "the process is not in /proc");
    return NULL;
}

void target_abandon(struct target *target)
{
    target->channel->is_closed = true;
}

void target_close(struct target *target, const char *problem)
{
    if (problem)
        report_problem(target, problem);
    outbox_send(&target->outbox, target->channel);
    target_abandon(target);
    list_each(thread, &target->threads)
        task_files_close(&thread->files);
    list_free(&target->threads);
    stack_table_free(&target->table);
    list_free(&target->outbox.bytes);
    address_space_close(&target->space);
    munmap(target->channel, sizeof *target->channel);
    free(target);
}

pid_t target_pid(const struct target *target)
{
    return target->pid;
}

static int64_t target_interval_ns(const struct target *target)
{
    return clamp64(target->channel->interval_ns, MILLISECOND, SECOND);
}

int64_t target_round_interval_ns(const struct target *target)
{
    int64_t now_ns = channel_now_ns(target->channel), longest_ns = longest_round_interval_ns(now_ns);
    return now_ns < target->full_rate_until_ns ? min64(longest_ns, target_interval_ns(target)) : longest_ns;
}

/* For a sleep outside OpenCL, which only polls can blame, and for many snapshots at once. */
static void keep_full_rate(struct target *target)
{
    target->full_rate_until_ns = channel_now_ns(target->channel) + FULL_RATE_NS;
}

static void read_name(struct target *target, struct watched_thread *thread)
{
    char name[TASK_NAME_BYTES];
    if (!task_read_name(&thread->files, name) || !strcmp(name, thread->name))
        return;
    memcpy(thread->name, name, sizeof name);
    outbox_add(&target->outbox, (struct fact){FACT_HOST_THREAD, .host_thread = {thread->files.id, .name = name}});
}

/* Threads are mostly asked for in the order of the list, so the search goes on from the last that was found. */
static struct watched_thread *find_or_add_thread(struct target *target, pid_t id)
{
    for (size_t i = 0; i < target->threads.count; i++) {
        size_t index = (target->last_found + i) % target->threads.count;
        if (target->threads.items[index].files.id == id)
            return &target->threads.items[target->last_found = index];
    }
    struct watched_thread *thread = surely(list_add(&target->threads, {task_files_of(target->space.folder, id)}));
    if (target->may_poll)
        read_name(target, thread);
    return thread;
}

static struct sample_fact sample_of(const struct watched_thread *thread, struct known_stack stack, int64_t time_ns,
                                    int64_t weight_ns, bool calls_opencl)
{
    return (struct sample_fact){thread->files.id, stack.id, time_ns, weight_ns, calls_opencl, stack.in_opencl};
}

static void send_sample(struct target *target, struct watched_thread *thread, struct sample_fact sample)
{
    if (!sample.stack)
        return;
    sample.time_ns = thread->sent_ns = max64(sample.time_ns, thread->sent_ns);
    outbox_add(&target->outbox, (struct fact){FACT_SAMPLE, .sample = sample});
}

static void take_snapshot(struct target *target, const struct thread_snapshot *snapshot)
{
    struct raw_stack raw;
    struct registers registers = {.known = (UINT64_C(1) << REGISTERS) - 1};
    struct stack_copy copy = {snapshot->stack_address, snapshot->stack,
                              (size_t)clamp64(snapshot->stack_bytes, 0, SNAPSHOT_STACK_BYTES)};
    memcpy(registers.values, snapshot->registers, sizeof registers.values);
    address_space_forget_pages(&target->space);
    raw.native_count = unwind(&target->space, registers, copy, raw.native);
    raw.python_count = (size_t)clamp64(snapshot->python_frame_count, 0, MOST_PYTHON_FRAMES);
    memcpy(raw.python, snapshot->python_frames, raw.python_count * sizeof *raw.python);
    raw.open_call = snapshot->open_call;
    raw.is_blocked = false;

    struct watched_thread *thread = find_or_add_thread(target, snapshot->thread);
    const struct channel_thread *row = &target->channel->threads[(uint32_t)snapshot->thread_row % CHANNEL_THREADS];
    struct known_stack stack = stack_table_add(&target->table, &raw);
    /* A thread mostly loses its CPU at a tick, and takes that tick's snapshot once it is back. So it waited here. */
    if (thread->queued_ns) {
        int64_t ago_ns = (int64_t)hash_below((uint64_t)snapshot->time_ns, (uint64_t)thread->queued_ns);
        send_sample(target, thread,
                    sample_of(thread, stack, snapshot->time_ns - ago_ns, thread->queued_ns, row->calls_opencl));
    }
    send_sample(target, thread, sample_of(thread, stack, snapshot->time_ns, snapshot->weight_ns, row->calls_opencl));
    thread->queued_ns = 0;
}

/* In time order, since a thread's later snapshot may have found a lower slot free. */
static void take_snapshots(struct target *target)
{
    struct channel *channel = target->channel;
    for (int taken = 0; taken < CHANNEL_SNAPSHOTS; taken++) {
        int oldest = -1;
        for (int slot = 0; slot < CHANNEL_SNAPSHOTS; slot++)
            if (load_acquire(&channel->stages[slot]) == SNAPSHOT_READY &&
                (oldest < 0 || channel->snapshots[slot].time_ns < channel->snapshots[oldest].time_ns))
                oldest = slot;
        if (oldest < 0)
            return;
        if (taken == UNTHINNED_SNAPSHOTS)
            keep_full_rate(target);
        take_snapshot(target, &channel->snapshots[oldest]);
        store_release(&channel->stages[oldest], SNAPSHOT_FREE);
    }
}

static void stop_polling(struct target *target)
{
    target->may_poll = false;
    /* A process that has made itself unreadable is sampled no further, which the survey finds. */
    target->survey_due_ns = 0;
    if (!address_space_read_mappings(&target->space, 0))
        report_problem(target, "the system forbids reading the process (see kernel.yama.ptrace_scope), so threads are "
                               "seen only while they run, and without Python's frames");
}

static void poll_caller(struct target *target, const struct channel_thread *row, pid_t id, struct round round)
{
    struct watched_thread *thread = find_or_add_thread(target, id);
    struct poll_plan plan = {round.planned_ns - target->channel->clock_origin_ns, round.interval_ns,
                             round.stride * target_interval_ns(target)};
    bool was_asleep = thread->blocked_in.id && !thread->blocked_in.in_opencl;
    int64_t weight_ns;
    enum poll_result result = watched_thread_poll_if_due(thread, &target->table, row->chunk_ref, plan, &weight_ns);
    if (result == POLL_NEWLY_BLOCKED || result == POLL_STILL_BLOCKED)
        thread->polled_sample = sample_of(thread, thread->blocked_in, thread->polled_ns, weight_ns, true);
    /* A change of rate in the middle of a sleep would make it seem longer than it was. */
    if (was_asleep && (result == POLL_NEWLY_BLOCKED || result == POLL_RUNNING))
        keep_full_rate(target);
    if (result == POLL_FORBIDDEN)
        stop_polling(target);
}

static void survey_thread(struct target *target, struct watched_thread *thread)
{
    bool is_clprofs = thread->files.id != target->pid && starts_with(thread->name, "clprof");
    bool is_polled =
        thread->files.stays_open && thread->polled_ns > channel_now_ns(target->channel) - SURVEY_INTERVAL_NS;
    enum poll_result result = is_clprofs || is_polled ? POLL_NOTHING : watched_thread_poll(thread, &target->table, 0);
    if (result == POLL_FORBIDDEN)
        stop_polling(target);
    if (!is_clprofs && result != POLL_STILL_BLOCKED)
        read_name(target, thread);
    if (result == POLL_NEWLY_BLOCKED)
        send_sample(target, thread, sample_of(thread, thread->blocked_in, thread->polled_ns, 0, false));
    /* A driver's thread has no timer, and must not seem to be where it last blocked. */
    else if (result == POLL_RUNNING && thread->sent_ns < thread->polled_ns - SURVEY_INTERVAL_NS / 2)
        send_sample(
            target, thread,
            sample_of(thread, stack_table_add(&target->table, &(struct raw_stack){0}), thread->polled_ns, 0, false));
}

static void drop_ended_threads(struct target *target)
{
    size_t kept = 0;
    list_each(thread, &target->threads) {
        if (thread->is_listed) {
            thread->is_listed = false;
            target->threads.items[kept++] = *thread;
            continue;
        }
        outbox_add(&target->outbox, (struct fact){FACT_HOST_THREAD, .host_thread = {thread->files.id, true}});
        task_files_close(&thread->files);
    }
    target->threads.count = kept;
}

static void survey_threads(struct target *target)
{
    int fd = target->channel->pid == target->pid ? openat(target->space.folder, "task", O_RDONLY | O_CLOEXEC) : -1;
    DIR *tasks = fd >= 0 ? surely(fdopendir(fd)) : NULL;
    for (const struct dirent *entry; tasks && (entry = readdir(tasks));) {
        pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
        struct watched_thread *thread = id ? find_or_add_thread(target, id) : NULL;
        if (thread && target->may_poll)
            survey_thread(target, thread);
        if (thread)
            thread->is_listed = true;
    }
    if (tasks)
        closedir(tasks);
    drop_ended_threads(target);
}

/* False if the process has ended, has become another program, or no longer lets itself be read. */
static bool survey(struct target *target)
{
    target->survey_due_ns = channel_now_ns(target->channel) + SURVEY_INTERVAL_NS;
    /* Code may go without our hearing of it, as generated code does. That is rare, and the whole list is long. */
    int error =
        address_space_read_mappings(&target->space, ++target->surveys % SURVEYS_PER_REFRESH ? 0 : ALL_ADDRESSES);
    char byte;
    if (error == EACCES || error == EPERM)
        report_problem(target, "the process does not let others read it, since it is not dumpable");
    /* Its files in /proc go with its first thread, though the others may run on. */
    else if (error)
        report_problem(target, "the process can no longer be read in /proc");
    if (error || !pread(target->space.memory, &byte, 1, (off_t)target->channel->address))
        return false;
    if (target->channel->has_session)
        survey_threads(target);
    if (!target->channel->uses_io_uring && task_has_io_uring(target->space.folder))
        target->channel->uses_io_uring = true;
    return true;
}

bool target_sample(struct target *target, struct round round)
{
    struct channel *channel = target->channel;
    int64_t began_ns = channel_now_ns(target->channel);
    if (channel->is_closed)
        return false;
    channel->stride = round.stride;
    target->space.fresh_below = 0;
    stack_table_begin_round(&target->table);
    if (target->unloads != channel->unloads) {
        target->unloads = channel->unloads;
        address_space_read_mappings(&target->space, ALL_ADDRESSES);
    }
    for (int32_t i = 0; target->may_poll && i < min64(channel->thread_rows, CHANNEL_THREADS); i++) {
        pid_t id = channel->threads[i].id;
        if (id && channel->threads[i].calls_opencl)
            poll_caller(target, &channel->threads[i], id, round);
    }
    take_snapshots(target);
    list_each(thread, &target->threads) {
        send_sample(target, thread, thread->polled_sample);
        thread->polled_sample.stack = 0;
    }
    if (began_ns >= target->survey_due_ns && !survey(target))
        return false;
    if (outbox_send(&target->outbox, channel))
        channel->caught_up_ns = began_ns;
    return true;
}
