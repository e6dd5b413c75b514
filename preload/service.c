#include "preload/service.h"

#include "preload/clock.h"
#include "preload/guest.h"
#include "preload/latch.h"
#include "preload/notice.h"
#include "preload/poller.h"
#include "preload/run.h"
#include "preload/system.h"
#include "preload/thread.h"

#include <locale.h>
#include <unistd.h>

#define TICK_NS (50 * MILLISECOND)
#define MIRROR_INTERVAL_NS (500 * MILLISECOND)
#define STUCK_NS (10 * SECOND)

static struct {
    bool running;
    int64_t mirror_due_ns;
    clockid_t cpu_clock;
    _Atomic bool has_cpu_clock;
    _Atomic int reason;
    _Atomic int64_t progress;
    sem_t finished;
} service;

static THREAD_LOCAL bool is_service;

static void report_disk(void)
{
    int error = run.store->file.error;
    if (error && !run.output.complained)
        notice("cannot write %s: %s; the profile goes on in memory", run.output.capture, strerrordesc_np(error));
    run.output.complained |= error != 0;
}

/* Named sessions that the program left open end with it. */
static void finish(enum end_reason reason)
{
    LOCK_RECORDER;
    if (run.recorder.main.completed)
        return;
    system_snapshot();
    int64_t now_ns = run_catch_up();
    mode_set(0, 1);
    while (run.recorder.named.count) {
        struct session *session = run.recorder.named.items[0];
        recorder_complete(&run.recorder, session, now_ns, reason);
        output_write_named(session);
    }
    recorder_complete(&run.recorder, &run.recorder.main, now_ns, reason);
    report_disk();
    output_write_main(&run.output, &run.recorder.main.profile);
}

static bool keep_store(void)
{
    LOCK_RECORDER;
    if (clock_now() >= service.mirror_due_ns) {
        store_mirror(run.store);
        service.mirror_due_ns = clock_now() + MIRROR_INTERVAL_NS;
    }
    recorder_supply(&run.recorder);
    report_disk();
    return recorder_fold(&run.recorder, clock_now());
}

static void *serve(void *unused)
{
    (void)unused;
    is_service = true;
    if (!close_range(0, ~0U, CLOSE_RANGE_UNSHARE))
        notice_defer();
    uselocale(newlocale(LC_ALL_MASK, "C", NULL));
    service.has_cpu_clock = !pthread_getcpuclockid(pthread_self(), &service.cpu_clock);

    int64_t tick_due_ns = 0, snapshot_due_ns = run.options.sample_interval_ns;
    while (!service.reason) {
        int64_t now_ns = clock_now();
        if (now_ns >= tick_due_ns) {
            clock_calibrate();
            if (now_ns > TICK_NS && system_only_our_threads_live())
                poller_end_process();
            tick_due_ns = now_ns + clamp64(2 * now_ns, MILLISECOND, TICK_NS);
        }
        if (now_ns >= snapshot_due_ns) {
            system_snapshot();
            snapshot_due_ns = now_ns - now_ns % run.options.sample_interval_ns + run.options.sample_interval_ns;
        }
        mode_announce();
        if (!keep_store())
            wait_for(&run.store->wake, min64(tick_due_ns, snapshot_due_ns) - clock_now());
    }
    finish(service.reason);
    sem_post(&service.finished);
    return NULL;
}

void service_start(void)
{
    service = (__typeof__(service)){0};
    sem_init(&service.finished, 0, 0);
    service.running = start_quiet_thread(serve, "clprof");
    if (!service.running) {
        run.store->stalled = true;
        notice("cannot start a thread; there will be no snapshots, and a signal will leave only the capture");
    }
}

void service_wake(void)
{
    struct store *store = run.store;
    if (store)
        sem_post(&store->wake);
}

bool service_is_this_thread(void)
{
    return is_service;
}

void service_note_progress(void)
{
    service.progress++;
}

static int64_t work_done(void)
{
    struct timespec used = {0};
    if (service.has_cpu_clock)
        clock_gettime(service.cpu_clock, &used);
    return service.progress + used.tv_sec * SECOND + used.tv_nsec;
}

void service_finish(enum end_reason reason, int64_t deadline_ns)
{
    if (!service.running) {
        if (deadline_ns == INT64_MAX)
            finish(reason);
        return;
    }
    int none = END_NONE;
    atomic_compare_exchange_strong(&service.reason, &none, reason);
    service_wake();
    /* A long profile takes its time, but a thread that is stuck on a lock or a dead disk must not hold up the exit. */
    for (int64_t before = -1, now; (now = work_done()) != before; before = now) {
        int64_t until_ns = min64(read_clock_ns(CLOCK_MONOTONIC) + STUCK_NS / 2, deadline_ns);
        if (latch_wait(&service.finished, until_ns) || until_ns == deadline_ns)
            return;
    }
}
