/* What a capture holds at any moment, before and past its limit. */
#include "core/base/text.h"
#include "tests/unit/store/bench.h"

#include <sys/resource.h>

Test(store, the_file_holds_everything_at_every_moment)
{
    for (uint64_t seed = 0; seed < 6; seed++) {
        struct bench bench;
        open_bench(&bench, seed, seed % 2 ? GIB : 16 * KIB);
        bench.summarizes = seed >= 2;
        for (int i = 0; i < 60000; i++) {
            step(&bench);
            if (!roll(&bench.seed, 3000))
                expect_truth_in_file(&bench);
        }
        run_to_the_end(&bench, 0);
        cr_assert_eq(bench.live.store->pool.file.status.checkpoint > 0, seed % 2 == 0);
        expect_truth(&bench, &bench.live.main.profile);
        expect_truth_in_file(&bench);
        close_bench(&bench);
    }
}

static bool is_in_gap(const struct profile *whole, int64_t time_ns)
{
    list_each(gap, &whole->capture.timeline_gaps)
        if (time_ns > gap->start_ns && time_ns <= gap->end_ns)
            return true;
    return false;
}

static int64_t count_kept(const struct bench *bench, const struct profile *whole, int64_t from_ns, int64_t to_ns)
{
    int64_t count = 0;
    list_each(time_ns, &bench->launched_ns)
        count += *time_ns >= from_ns && *time_ns <= to_ns && !is_in_gap(whole, *time_ns);
    return count;
}

/* Any window counts exactly the launches that are not in a gap. It ends before the run does, and so inherits none. */
static void expect_windows(struct bench *bench)
{
    struct profile whole = {0};
    cr_assert_null(read_capture(bench->fd, &whole));
    expect_truth(bench, &whole);
    int64_t length_ns = whole.session.elapsed_ns;
    for (int round = 0; round < 3; round++) {
        int64_t from_ns = round ? length_ns - 2 - roll(&bench->seed, length_ns >> 3 * (round - 1) >> 1) : 1;
        int64_t to_ns = from_ns + 1 + roll(&bench->seed, length_ns - from_ns - 1);
        int64_t kept = count_kept(bench, &whole, from_ns, to_ns);
        struct profile part = {0};
        const char *problem = read_window(bench->fd, (struct window){from_ns, to_ns}, &part);
        if (problem)
            cr_assert(!kept && !strcmp(problem, WINDOW_IN_GAP), "%s", problem);
        else
            cr_assert_eq(part.processes.items[0].launches, kept);
        profile_free(&part);
    }
    profile_free(&whole);
}

static void run_and_look(struct bench *bench, int steps)
{
    for (int i = 1; i <= steps; i++) {
        step(bench);
        if (i > 100 && !roll(&bench->seed, steps / 8))
            expect_windows(bench);
    }
}

/* The start is kept, and so is an end that fills much of the archive. The process knows the same gaps. */
static void expect_start_and_end(struct bench *bench, int64_t most_bytes, enum timeline_end reason)
{
    run_to_the_end(bench, 0);
    struct profile read = {0};
    cr_assert_null(read_capture(bench->fd, &read));
    const struct capture_info *own = &bench->live.main.profile.capture;
    cr_assert(own->timeline_end == reason && read.capture.timeline_end == reason);
    cr_assert_eq(own->timeline_gaps.count, read.capture.timeline_gaps.count);
    cr_assert(!memcmp(own->timeline_gaps.items, read.capture.timeline_gaps.items,
                      own->timeline_gaps.count * sizeof(struct timeline_gap)));
    const struct timeline_gap *last = list_last(&own->timeline_gaps);
    double recent_share = 1 - (double)(last ? last->end_ns : bench->now_ns) / (double)bench->now_ns;
    cr_expect_gt(own->timeline_end_ns, 0);
    const struct block_pool *pool = &bench->live.store->pool;
    cr_expect_gt(recent_share * (double)bench->live.reader.read_bytes,
                 0.4 * SMALL_BLOCK_BYTES * (double)pool->archive.count);
    /* Checkpoints are large beside so small a limit, and may exceed it. */
    cr_expect_leq(lseek(bench->fd, 0, SEEK_END), most_bytes + pool->checkpoint_blocks * SMALL_BLOCK_BYTES);
    cr_expect_lt(pool->archive.segments.count, (size_t)(most_bytes / SMALL_BLOCK_BYTES));
    profile_free(&read);
}

Test(store, past_the_limit_the_start_and_the_end_are_kept)
{
    for (uint64_t seed = 0; seed < 2; seed++) {
        struct bench bench;
        open_bench(&bench, seed, 2 * MIB);
        run_and_look(&bench, 300000);
        expect_start_and_end(&bench, 2 * MIB, TIMELINE_LIMIT);
        expect_windows(&bench);
        close_bench(&bench);
    }
}

Test(store, the_same_holds_when_the_file_can_grow_no_more)
{
    cr_assert(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){2 * MIB, 2 * MIB}));
    struct bench bench;
    open_bench(&bench, 3, GIB);
    run_and_look(&bench, 400000);
    cr_assert(!bench.live.store->pool.ever_in_memory);
    expect_start_and_end(&bench, 2 * MIB, TIMELINE_DISK);
    close_bench(&bench);
}

Test(store, the_surroundings_of_the_worst_anomaly_are_kept)
{
    struct bench bench;
    open_bench(&bench, 4, 2 * MIB);
    bench.duration_ns = 100;
    for (int i = 0; i < 100000; i++)
        step(&bench);
    int64_t slow_ns = bench.now_ns;
    bench.duration_ns = 5000;
    for (int i = 0; i < 10; i++)
        step(&bench);
    bench.duration_ns = 100;
    run_to_the_end(&bench, 300000);

    const struct profile *whole = &bench.live.main.profile;
    cr_assert_eq(whole->capture.timeline_gaps.count, 2);
    struct window around = {slow_ns - MILLISECOND, slow_ns + MILLISECOND};
    cr_assert(whole->capture.timeline_gaps.items[0].end_ns < around.from_ns &&
              whole->capture.timeline_gaps.items[1].start_ns > around.to_ns);
    struct profile part = {0};
    cr_assert_null(read_window(bench.fd, around, &part));
    int64_t longest_ns = 0;
    list_each(kernel, &part.kernels)
        longest_ns = max64(longest_ns, kernel->time_ns.max);
    cr_expect_eq(longest_ns, 5000);
    profile_free(&part);
    close_bench(&bench);
}

Test(store, a_window_after_a_gap_knows_what_the_gap_defined_and_allocated)
{
    struct bench bench;
    open_bench(&bench, 5, 256 * KIB);
    bench.duration_ns = 100;
    const struct fact in_gap[] = {{FACT_KERNEL, .kernel = {KERNELS + 1, 1, .name = "k0", "-DLATE"}},
                                  {FACT_MEMORY, .memory = {23, 1}}};
    int64_t defined_ns = 0;
    for (int i = 0; i < 60000; i++) {
        step(&bench);
        for (size_t fact = 0; i == 20000 && fact < LENGTH(in_gap); fact++)
            thread_log_add_fact(bench.logs[0], defined_ns = ++bench.now_ns, &in_gap[fact]);
    }
    struct thread_log *log = bench.logs[0];
    uint8_t *out = never_null(thread_log_open(log, NEED_ESSENTIAL));
    thread_log_publish(
        log, put_command(out, &log->codec, ++bench.now_ns, 0, 0, &(struct detail){.kernel = KERNELS + 1, .device = 1}));
    thread_log_add_fact(log, ++bench.now_ns, &(struct fact){FACT_MEMORY, .memory = {-100, 1}});
    run_to_the_end(&bench, 0);

    struct profile last = {0};
    cr_assert(is_in_gap(&bench.live.main.profile, defined_ns));
    cr_assert_null(read_window(bench.fd, (struct window){0, INT64_MAX, MILLISECOND}, &last));
    int64_t late = 0;
    list_each(kernel, &last.kernels)
        late += text_compare(kernel->metadata.build_options, "-DLATE") ? 0 : kernel->count;
    cr_expect_eq(late, 1);
    cr_expect(last.memory.peak_bytes == 123 && last.memory.live_bytes == 23 && last.session.elapsed_ns == MILLISECOND);
    profile_free(&last);
    close_bench(&bench);
}

/* The start's share grows with the archive, which is still filling at the last checkpoint before the limit. */
Test(store, the_start_does_not_go_on_after_a_gap)
{
    struct archive archive = {.count = 800};
    for (int64_t i = 0; i < 5; i++)
        cr_assert(list_add(&archive.segments, {.lost = i == 2, .bookmark.read_bytes = i * SMALL_BLOCK_BYTES}));
    archive_pin(&archive, SMALL_BLOCK_BYTES, NULL, 0);
    const struct segment *segments = archive.segments.items;
    cr_expect(segments[0].pinned && segments[1].pinned && !segments[3].pinned && !segments[4].pinned);
    archive_free(&archive);
}
