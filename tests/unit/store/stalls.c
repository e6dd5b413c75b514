/* What a kill leaves while the consumer gets no turn. */
#include "tests/unit/store/bench.h"

enum { LIMIT_BYTES = 64 * SMALL_BLOCK_BYTES };

static off_t file_bytes(const struct bench *bench)
{
    return lseek(bench->fd, 0, SEEK_END);
}

/* Stops the consumer until the writers have drawn that many blocks from the reserve, and then lets it run. */
static void stall(struct bench *bench, int64_t blocks)
{
    struct block_pool *pool = &bench->live.store->pool;
    bench->stalled = true;
    for (int64_t before = pool->drawn; pool->drawn < before + blocks;)
        step(bench);
    expect_truth_in_file(bench);
    bench->stalled = false;
    for (int i = 0; i < 20000; i++)
        step(bench);
}

Test(store, each_stall_finds_the_reserve_whole_and_the_file_no_longer)
{
    struct bench bench;
    open_bench(&bench, 1, LIMIT_BYTES);
    bench.summarizes = true;
    stall(&bench, 200);
    off_t first_bytes = file_bytes(&bench);
    for (int i = 0; i < 3; i++)
        stall(&bench, 200);
    /* Only the checkpoints have grown. */
    const struct block_pool *pool = &bench.live.store->pool;
    cr_expect_leq(file_bytes(&bench), first_bytes + pool->checkpoint_blocks * SMALL_BLOCK_BYTES);
    cr_expect(!pool->ever_in_memory && !pool->behind && !pool->drawn);
    close_bench(&bench);
}

Test(store, endless_allocations_in_a_stall_are_counted_as_lost_and_leave_room_for_ends)
{
    struct bench bench;
    open_bench(&bench, 2, LIMIT_BYTES);
    bench.stalled = true;
    off_t bytes = file_bytes(&bench);
    enum { ALLOCATIONS = 400000 };
    int64_t recorded = 0;
    for (int i = 0; i < ALLOCATIONS; i++) {
        struct fact allocation = {FACT_MEMORY, .memory = {64, 1}};
        recorded += thread_log_add_fact(bench.logs[i % LOGS], ++bench.now_ns, &allocation);
        if (i % 100 == 0)
            step(&bench);
    }
    struct profile profile = {0};
    cr_assert_null(read_capture(bench.fd, &profile));
    expect_truth(&bench, &profile);
    cr_expect(recorded < ALLOCATIONS && profile.losses[LOSS_RECORDS] == ALLOCATIONS - recorded);
    cr_expect_eq(profile.memory.allocations, recorded + 1);
    cr_expect_eq(file_bytes(&bench), bytes);
    profile_free(&profile);

    keep_up(&bench);
    cr_expect(thread_log_add_fact(bench.logs[0], ++bench.now_ns, &(struct fact){FACT_MEMORY, .memory = {64, 1}}));
    close_bench(&bench);
}

Test(store, rows_of_totals_do_not_use_up_the_ring)
{
    struct bench bench;
    open_bench(&bench, 3, LIMIT_BYTES);
    struct store *store = bench.live.store;
    for (int i = 0; i < 100 * SMALL_BLOCK_BYTES / (int)sizeof(struct totals_row); i++)
        cr_assert(totals_add_row(&store->totals, &store->pool, (struct totals_key){TOTALS_CALL, .api = API_clFinish}));
    for (int i = 0; i < 20000; i++)
        step(&bench);
    keep_up(&bench);
    cr_expect(block_pool_has_room(&store->pool));
    expect_truth_in_file(&bench);
    close_bench(&bench);
}
