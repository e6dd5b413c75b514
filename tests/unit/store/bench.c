#include "tests/unit/store/bench.h"

static void no_one_to_wake(void)
{
}

void open_bench(struct bench *bench, uint64_t seed, int64_t limit_bytes)
{
    *bench = (struct bench){"/tmp/clprof-unit-XXXXXX", .seed = seed};
    bench->fd = mkstemp(bench->path);
    struct options options = {0};
    options_init(&options);
    options_set(&options, OPTION_ID_MAX_EVENTS, "20");
    struct profile intro = {0};
    cr_assert(session_describe(&intro.session, &options, "unit", NULL) && list_append(&intro.processes));
    cr_assert(live_session_start(
        &bench->live, &intro,
        (struct store_plan){dup(bench->fd), bench->path, SMALL_BLOCK_BYTES, limit_bytes, no_one_to_wake}));
    cr_assert_eq(bench->live.store->pool.file.error, 0);
    for (int i = 0; i < LOGS; i++)
        thread_log_set_thread(bench->logs[i] = store_add_log(bench->live.store), i + 1);
    const struct fact facts[] = {{FACT_DEVICE, .device = {1, 0, 1, 4, .name = "device"}},
                                 {FACT_KERNEL, .kernel = {1, 1, .name = "k0"}},
                                 {FACT_KERNEL, .kernel = {2, 1, .name = "k1"}},
                                 {FACT_KERNEL, .kernel = {3, 1, 5, .name = "k2", "-DX"}},
                                 {FACT_SCOPE, .scope = {1, 0, .name = "outer"}},
                                 {FACT_SCOPE, .scope = {2, 1, .name = "inner"}},
                                 {FACT_MODULE, .module = {1, .path = "/absent"}},
                                 {FACT_SITE, .site = {1, {(INT64_C(1) << FRAME_BITS) + 64}}},
                                 {FACT_MEMORY, .memory = {100, 1}},
                                 {FACT_SNAPSHOT, .snapshot = {1, 2, 3}},
                                 {FACT_BUILD, .build = {1, 2}}};
    for (size_t i = 0; i < LENGTH(facts); i++)
        thread_log_add_fact(bench->logs[0], ++bench->now_ns, &facts[i]);
}

void keep_up(struct bench *bench)
{
    if (!roll(&bench->seed, 20))
        live_session_look_around(&bench->live, bench->now_ns);
    while (live_session_read(&bench->live, bench->now_ns))
        ;
    live_session_supply(&bench->live);
}

/* A launch that has no records. Each kernel has many rows, so that they fill several blocks. */
static void add_to_totals(struct bench *bench, int64_t kernel, int64_t duration_ns)
{
    struct store *store = bench->live.store;
    int64_t copy = roll(&bench->seed, TOTALS_COPIES);
    for (int subject = TOTALS_ENQUEUE; bench->summarizes && subject <= TOTALS_END; subject++) {
        struct totals_entry **entry = &bench->totals[kernel][copy][subject - TOTALS_ENQUEUE];
        struct totals_key key = {subject, true, .api = API_clEnqueueNDRangeKernel, .device = 1, .kernel = kernel + 1};
        *entry = *entry ? *entry : totals_add_row(&store->totals, &store->pool, key);
        totals_count(*entry, duration_ns, 0);
    }
    bench->counts[kernel] += bench->summarizes;
    bench->totals_ns[kernel] += bench->summarizes * duration_ns;
}

/* Any log launches, and any other may record the end. */
void step(struct bench *bench)
{
    struct thread_log *log = bench->logs[roll(&bench->seed, LOGS)];
    int64_t slot = roll(&bench->seed, SLOTS), kernel = bench->in_flight[slot] - 1,
            duration_ns = bench->duration_ns ? bench->duration_ns : roll_wide(&bench->seed, 12);
    thread_log_set_scope(log, roll(&bench->seed, 3));
    uint8_t *out = thread_log_open(log, NEED_ESSENTIAL);
    if (!out)
        abort();
    int64_t now_ns = bench->now_ns += 10000;
    if (!roll(&bench->seed, 3)) {
        out = slot % 2 ? put_call(out, &log->codec, now_ns, duration_ns, API_clFinish, -(slot == 1), 0)
                       : put_scope(out, &log->codec, now_ns, duration_ns, 0, 2);
    } else if (kernel >= 0) {
        out = put_done(out, &log->codec, now_ns, slot + 1, 0,
                       (int64_t[]){now_ns, now_ns + 1, now_ns + 2, now_ns + 2 + duration_ns});
        bench->totals_ns[kernel] += duration_ns;
        bench->in_flight[slot] = 0;
    } else {
        bench->counts[kernel = roll(&bench->seed, KERNELS)]++;
        bench->in_flight[slot] = kernel + 1;
        list_add(&bench->launched_ns, now_ns);
        struct detail detail = {.global = {64 << roll(&bench->seed, 2)},
                                .site = 1,
                                .queue = 1,
                                .kernel = (int32_t)kernel + 1,
                                .dimensions = 1,
                                .api = API_clEnqueueNDRangeKernel,
                                .device = 1};
        out = put_command(out, &log->codec, now_ns, 100, slot + 1, &detail);
    }
    thread_log_publish(log, out);
    if (!roll(&bench->seed, 50))
        add_to_totals(bench, roll(&bench->seed, KERNELS), duration_ns);
    if (!roll(&bench->seed, 10) && !bench->stalled)
        keep_up(bench);
}

const char *read_window(int fd, struct window window, struct profile *profile)
{
    struct capture capture;
    if (capture_open(&capture, fd))
        profile_from_capture(&capture, window, profile);
    capture_close(&capture);
    return capture.problem;
}

const char *read_capture(int fd, struct profile *profile)
{
    return read_window(fd, WHOLE_SESSION, profile);
}

void expect_truth(const struct bench *bench, const struct profile *profile)
{
    int64_t found = 0;
    list_each(kernel, &profile->kernels) {
        int index = kernel->name[1] - '0';
        cr_assert(kernel->count == bench->counts[index] && kernel->time_ns.total == bench->totals_ns[index]);
        found += kernel->count;
    }
    cr_assert_eq(found, bench->counts[0] + bench->counts[1] + bench->counts[2]);
    cr_assert_eq(profile->losses[LOSS_ORPHANS], 0);
    cr_assert(!profile->capture.incomplete);
}

void expect_truth_in_file(const struct bench *bench)
{
    struct profile profile = {0};
    const char *problem = read_capture(bench->fd, &profile);
    cr_assert_null(problem, "%s", problem);
    expect_truth(bench, &profile);
    profile_free(&profile);
}

void run_to_the_end(struct bench *bench, int steps)
{
    while (steps--)
        step(bench);
    live_session_look_around(&bench->live, bench->now_ns);
    keep_up(bench);
    struct live_session *live = &bench->live;
    live_session_end(live, &live->main, bench->now_ns, END_EXIT);
    cr_assert_eq(session_complete(&live->main, bench->now_ns, END_EXIT, &live->store->pool.file.status), SESSION_OK);
}

/* A process keeps its store until it ends, but a test must not leak. */
void free_live_session(struct live_session *live)
{
    struct store *store = live->store;
    session_free(&live->main);
    list_free(&live->named);
    merge_reader_free(&live->reader);
    if (!store)
        return;
    for (int64_t id = 0; id < store->log_count; id++)
        free(store->logs[id]);
    for (struct totals_entry *entry = store->totals, *older; entry; entry = older) {
        older = entry->older;
        free(entry);
    }
    void *lists[] = {store->checkpoints[0].items, store->checkpoints[1].items, store->unmirrored.items,
                     store->pool.awaiting_checkpoint.items, store->pool.reusable.items};
    for (size_t i = 0; i < LENGTH(lists); i++)
        free(lists[i]);
    archive_free(&store->pool.archive);
    capture_file_close(&store->pool.file);
    free(store);
}

void close_bench(struct bench *bench)
{
    free_live_session(&bench->live);
    list_free(&bench->launched_ns);
    close(bench->fd);
    unlink(bench->path);
}
