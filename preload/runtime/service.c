#include "preload/runtime/service.h"

#include "core/base/system_calls.h"
#include "preload/monitor/snapshots.h"
#include "preload/os/at_fork.h"
#include "preload/os/clock.h"
#include "preload/os/notice.h"
#include "preload/os/own_threads.h"
#include "preload/os/preserve.h"
#include "preload/os/semaphore.h"
#include "preload/record/mode.h"
#include "preload/record/thread.h"
#include "preload/runtime/poller.h"
#include "preload/runtime/sessions.h"
#include "preload/sampling/sampling.h"

#include <sys/file.h>

#define TICK_NS (50 * MILLISECOND)
#define MIRROR_INTERVAL_NS (500 * MILLISECOND)

static struct {
    _Atomic bool running, has_own_table;
    struct job *_Atomic last_job;
    struct held_file *files[MAX_SERVICE_FILES];
    pthread_once_t once;
    struct semaphore wake, started;
    int64_t tick_due_ns, snapshot_due_ns, mirror_due_ns;
} service;

static THREAD_LOCAL bool is_service;

void service_init(struct held_file *const files[MAX_SERVICE_FILES])
{
    service = (__typeof__(service)){.once = PTHREAD_ONCE_INIT, .snapshot_due_ns = recording.options.sample_interval_ns};
    memcpy(service.files, files, sizeof service.files);
    worker_init();
}

static void drop_copies_of_files(void)
{
    for (int i = 0; i < MAX_SERVICE_FILES; i++)
        if (service.files[i])
            held_file_drop_copy(service.files[i]);
}

/* Leaves this thread with a table of descriptors that holds only our files. False if the kernel refuses. */
static bool take_own_table(void)
{
    int highest = 0, kept[MAX_SERVICE_FILES];
    for (int i = 0; i < MAX_SERVICE_FILES; i++)
        highest = (int)max64(highest, service.files[i]->fd);
    if (!close_descriptors((unsigned)highest + 1, ~0U, CLOSE_IN_OWN_TABLE))
        return false;
    for (int i = 0; i < MAX_SERVICE_FILES; i++)
        kept[i] = held_file_fd(service.files[i]);
    for (int from = 0, next_kept; from <= highest; from = next_kept + 1) {
        next_kept = highest + 1;
        for (int i = 0; i < MAX_SERVICE_FILES; i++)
            next_kept = kept[i] >= from && kept[i] < next_kept ? kept[i] : next_kept;
        if (next_kept > from)
            close_descriptors((unsigned)from, (unsigned)next_kept - 1, 0);
    }
    /* If the program closed the capture, and nothing of it is mapped, its lock went too. */
    flock(held_file_fd(store_capture(recording.store)), LOCK_EX | LOCK_NB);
    return true;
}

static void tick(int64_t now_ns)
{
    clock_calibrate();
    sampling_take_facts(record_fact);
    if (now_ns > TICK_NS && snapshots_only_our_threads_live())
        poller_end_process();
    service.tick_due_ns = now_ns + clamp64(2 * now_ns, MILLISECOND, TICK_NS);
    LOCK_SESSIONS;
    live_session_look_around(&sessions.live, now_ns);
    if (now_ns >= service.mirror_due_ns && !recording.store->pool.closed) {
        store_mirror(recording.store);
        service.mirror_due_ns = clock_now() + MIRROR_INTERVAL_NS;
    }
}

/* True if there is more to do at once. */
static bool do_one_round(void)
{
    int64_t now_ns = clock_now(), interval_ns = recording.options.sample_interval_ns;
    if (now_ns >= service.tick_due_ns)
        tick(now_ns);
    if (now_ns >= service.snapshot_due_ns) {
        snapshots_take();
        service.snapshot_due_ns = mode_now() & MODE_OPEN ? now_ns - now_ns % interval_ns + interval_ns : INT64_MAX;
    }
    mode_announce();
    LOCK_SESSIONS;
    return sessions_read_some(clock_now());
}

static void *serve(void *unused)
{
    is_service = true;
    /* It would otherwise take the lock again at once for as long as the program keeps it busy. */
    sessions_yield_lock();
    service.has_own_table = take_own_table();
    notice_defer();
    /* The program may take this core back for milliseconds, and should have the fast clock meanwhile. */
    clock_calibrate();
    semaphore_post(&service.started);
    thread_never_waits();
    for (;;) {
        /* The last job leaves nothing to read, so it needs no thread of its own. */
        if (worker_is_wanted() && (service.last_job || !worker_start()))
            worker_stand_in();
        if (!do_one_round())
            semaphore_wait_for(&service.wake, min64(service.tick_due_ns, service.snapshot_due_ns) - clock_now());
    }
    return unused;
}

bool service_start(void)
{
    service.running = own_thread_start(serve, "clprof");
    if (service.running && semaphore_wait_for(&service.started, SECOND) && service.has_own_table)
        drop_copies_of_files();
    return service.running;
}

static void start_or_do_without(void)
{
    if (service_start())
        return;
    recording.store->pool.behind = true;
    notice("cannot start a thread; there will be no snapshots, and a long run will have only counts and totals");
}

void service_ensure(void)
{
    pthread_once(&service.once, start_or_do_without);
}

/* The child closes what the program's table still has of the parent's files. */
AFTER_FORK(reset_service)
{
    drop_copies_of_files();
    service = (__typeof__(service)){0};
}

void service_wake(void)
{
    if (service.running)
        semaphore_post(&service.wake);
}

bool service_is_running(void)
{
    return service.running;
}

bool service_is_this_thread(void)
{
    return is_service;
}

static void submit(struct job *job)
{
    worker_submit(job);
    if (!service.running)
        worker_stand_in();
    else if (worker_is_wanted())
        service_wake();
}

void service_run_job(void (*function)(void *argument), void *argument)
{
    KEEP_ERRNO;
    NO_CANCELLATION;
    struct job job = {function, argument};
    submit(&job);
    semaphore_wait_eagerly(&job.done);
    notice_flush();
}

void service_submit_last(struct job *job)
{
    if (atomic_compare_exchange_strong(&service.last_job, &(struct job *){NULL}, job))
        submit(job);
}
