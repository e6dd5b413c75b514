#include "preload/commands/poll.h"

#include "preload/commands/asking.h"
#include "preload/commands/collect.h"
#include "preload/objects/devices.h"
#include "preload/os/preserve.h"
#include "preload/record/own_time.h"

/* A thread with more commands than this has its oldest asked about, or where that is not safe, released unasked. */
enum { MAX_HELD = 65536 };

enum { SOME_RUNNING = 64 };

static const struct policy between_enqueues = {2 * (size_t)PUSHES_WHILE_DEVICE_LAGS, .max_running = FEW_RUNNING,
                                               .limits_held = true};
static const struct policy until_first_running = {ALL};
static const struct policy on_request = {ALL, .max_running = SOME_RUNNING, .patience_ns = CLAIM_PATIENCE_NS};

/* Asks about the commands of a claimed list from the oldest on. Returns how many it removed. */
static unsigned ask_in_turn(struct thread *thread, struct pending_list *list, const struct policy *policy,
                            struct dependencies **dependencies)
{
    enum asking asking = load_relaxed(&list->queue->asking);
    size_t running = running_allowed(list, policy);
    const struct pending *tail = load_acquire(&list->tail);
    struct pending *pending = list->first;
    unsigned removed = 0;
    for (bool more = true; more;) {
        struct pending *ended[BATCH];
        struct outcome outcomes[BATCH];
        size_t count = 0;
        for (; (more = pending != tail && removed + count < policy->max_ended) && count < BATCH;
             pending = pending->next)
            if (has_ended(pending, asking, &outcomes[count]))
                ended[count++] = pending;
            else if (!(more = running--))
                break;
        int64_t seen_ns = count ? clock_now() : 0;
        for (size_t i = 0; i < count; i++) {
            outcome_record(thread->log, list, ended[i], &outcomes[i], seen_ns);
            if (unlikely(ended[i]->dependencies) && outcomes[i].status == CL_COMPLETE)
                dependencies_push(dependencies, &ended[i]->dependencies);
        }
        spent_release(thread, list, count);
        removed += (unsigned)count;
    }
    return removed;
}

static unsigned give_up_oldest(struct thread *thread, struct pending_list *list, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        struct pending *pending = list->first;
        outcome_record(thread->log, list, pending, &(struct outcome){STATUS_NOT_ASKED}, thread->log->codec.time_ns);
    }
    spent_release(thread, list, count);
    return count;
}

static int64_t count_held(const struct thread *thread)
{
    return thread->commands_pushed - load_relaxed(&thread->commands_recorded);
}

/* How many of this list's commands its owner should be rid of. Only a list with more than its share gives any. */
static int64_t excess_of(const struct thread *thread, const struct pending_list *list, unsigned removed)
{
    int64_t over = count_held(thread) - removed - MAX_HELD;
    return likely(over <= 0) ? 0
                             : min64(over, (int64_t)(pending_count(list) - removed) - MAX_HELD / thread->list_count);
}

/* Releases up to `max_released` spent events too. False if there was nothing to do. */
static bool visit(struct thread *thread, struct pending_list *list, const struct policy *policy, size_t max_released)
{
    enum asking asking = load_relaxed(&list->queue->asking);
    unsigned count = pending_count(list);
    bool is_full = policy->limits_held && excess_of(thread, list, 0) > 0;
    bool asks = count && (may_ask_about_any(list->queue) || (is_full && asking == ASK_OLD));
    if ((!asks && !is_full && !load_relaxed(&list->spent)) || !(thread = thread ? thread : thread_get()) ||
        thread->no_collecting)
        return false;
    KEEP_ERRNO;
    if (unlikely(!pending_claim(list, policy->patience_ns)))
        return false;
    thread->no_collecting++;
    spent_release(thread, list, max_released);
    struct dependencies *dependencies = NULL;
    unsigned removed = asks ? ask_in_turn(thread, list, policy, &dependencies) : 0;
    /* On the other drivers, what is left has not ended, so the driver holds it anyway. */
    if (unlikely(is_full) && asking != ASK_FREELY && asking != ASK_OLD)
        removed += give_up_oldest(thread, list, (unsigned)max64(excess_of(thread, list, removed), 0));
    thread->no_collecting--;
    store_relaxed(&list->was_visited, true);
    pending_unclaim(list, removed);
    if (unlikely(dependencies))
        collect_dependencies(dependencies, 0);
    return true;
}

static void visit_queue(struct queue *queue, const struct policy *policy)
{
    for (struct pending_list *list = load_acquire(&queue->lists); list; list = list->next)
        visit(this_thread, list, policy, ALL);
}

static unsigned pushes_until_next_look(const struct thread *thread, const struct pending_list *list)
{
    if (may_ask_about_any(list->queue))
        return pending_count(list) ? PUSHES_WHILE_DEVICE_LAGS : PUSHES_WHILE_DEVICE_KEEPS_UP;
    /*
     * Given up one by one, the commands of many queues go in the order that they came in, and so in that of their
     * memory. Several at a time scatter it, which makes a launch on 1,000 queues cost three times as much.
     */
    bool gives_up_soon = load_relaxed(&list->queue->asking) == ASK_COVERED && count_held(thread) > MAX_HELD / 8 * 7;
    return unlikely(gives_up_soon) && thread->list_count > RECENT_LISTS ? 1 : PUSHES_WHILE_DEVICE_KEEPS_UP;
}

void poll_after_enqueue(struct thread *thread, struct pending_list *list, int64_t returned_ns)
{
    thread->commands_pushed += list->look_at - list->looked_at;
    list->looked_at = list->look_at;
    if (visit(thread, list, &between_enqueues, PUSHES_WHILE_DEVICE_KEEPS_UP))
        own_time_record(thread, returned_ns);
    list->look_at = load_relaxed(&list->pushed) + pushes_until_next_look(thread, list);
}

void poll_before_wait(struct queue *queue)
{
    struct thread *thread = this_thread;
    struct pending_list *list = thread && queue ? thread->recent_lists[queue->index % RECENT_LISTS] : NULL;
    if (!list || list->queue != queue || thread->no_collecting)
        return;
    if (pending_count(list) && !thread->log->out_of_room)
        device_probe_clock(queue->device, queue->device_handle, thread->log->codec.time_ns);
    /* With few commands out, the newest has hardly begun. */
    if (may_ask_about_any(queue) && pending_count(list) > PUSHES_WHILE_DEVICE_KEEPS_UP) {
        int64_t start_ns = clock_now();
        visit(thread, list, &until_first_running, ALL);
        own_time_record(thread, start_ns);
    }
}

/* When the newest command was enqueued whose event the program has. */
static int64_t last_shared_ns(struct pending_list *list)
{
    if (!pending_claim(list, CLAIM_PATIENCE_NS))
        return INT64_MAX;
    const struct pending *pending = load_acquire(&list->tail)->previous;
    while (pending && !pending->flags.is_shared)
        pending = pending->previous;
    int64_t shared_ns = pending ? pending->return_ns : 0;
    pending_unclaim(list, 0);
    return shared_ns;
}

/* Once its queue is released, only a wait for a later event can cover a command. Ours would keep the context alive. */
static void abandon_uncoverable(struct thread *thread, struct queue *queue)
{
    int64_t shared_ns = 0;
    for (struct pending_list *list = queue->lists; list; list = list->next)
        shared_ns = max64(shared_ns, last_shared_ns(list));
    for (struct pending_list *list = queue->lists; list; list = list->next) {
        if (!pending_claim(list, CLAIM_PATIENCE_NS))
            continue;
        unsigned count = 0;
        const struct pending *tail = load_acquire(&list->tail);
        for (struct pending *pending; (pending = tail->previous) && pending->return_ns > shared_ns; count++) {
            outcome_record(thread->log, list, pending, &(struct outcome){STATUS_ABANDONED}, queue->released_ns);
        }
        pending_unclaim(list, count);
    }
}

void poll_for_queue(struct queue *queue)
{
    KEEP_ERRNO;
    queue->released_ns = clock_now();
    if (queue->asking == ASK_COVERED && pending_any(queue->lists) && thread_get() && !this_thread->no_collecting)
        abandon_uncoverable(this_thread, queue);
    visit_queue(queue, &exhaustive);
}

/*
 * Wrappers such as pyopencl retain and release a context all the time, so this search is not exhaustive. Commands that
 * an earlier queue left in a record may be of any context.
 */
void poll_for_context(cl_context context)
{
    for (struct queue *queue = all_queues; queue; queue = queue->older)
        if (queue->context == context || queue->ends_in_any_order != queue->has_out_of_order_flag)
            visit_queue(queue, &on_request);
}

void poll_for_query(void)
{
    for (struct queue *queue = all_queues; queue && !recording.drivers_may_be_gone; queue = queue->older)
        visit_queue(queue, &on_request);
}
