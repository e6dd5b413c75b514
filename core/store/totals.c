#include "core/store/totals.h"

/* Rows start on a cache line, so that threads which add to different ones share nothing. */
enum { FIRST_ROW_OFFSET = 2 * sizeof(struct totals_row) - sizeof(struct chunk) };
_Static_assert(sizeof(struct totals_row) == 64, "a row is one cache line");
_Static_assert(sizeof(struct totals_key) == sizeof((struct totals_fact *)0)->key, "a fact holds the key");

static int64_t rows_per_block(size_t block_bytes)
{
    return (int64_t)((block_bytes - sizeof(struct chunk) - FIRST_ROW_OFFSET) / sizeof(struct totals_row));
}

static struct totals_row *row_at(const struct chunk *chunk, int64_t index)
{
    return (struct totals_row *)(chunk->bytes + FIRST_ROW_OFFSET) + index;
}

uint32_t totals_length(const struct totals_entry *entry)
{
    return (uint32_t)((const uint8_t *)(entry->row + 1) - entry->block->chunk->bytes);
}

struct totals_entry *totals_add_row(struct totals_entry *_Atomic *newest, struct block_pool *pool,
                                    struct totals_key key)
{
    struct totals_entry *last = *newest;
    int64_t id = last ? last->id + 1 : 0, per_block = rows_per_block(pool->file.block_bytes);
    struct totals_entry *entry = id < MAX_TOTALS_ROWS ? malloc(sizeof *entry) : NULL;
    struct block *block = !entry ? NULL : id % per_block ? last->block : block_pool_take_for_totals(pool);
    if (!block) {
        free(entry);
        return NULL;
    }
    if (id % per_block == 0) {
        block->chunk->owner = 0;
        block->chunk->sequence = id / per_block;
        store_release(&block->chunk->kind, CHUNK_TOTALS);
    }
    *entry = (struct totals_entry){row_at(block->chunk, id % per_block), key, id, .block = block, .older = last};
    *entry->row = (struct totals_row){key, .min_ns = INT64_MAX};
    store_release(&block->chunk->length, totals_length(entry));
    store_release(newest, entry);
    return entry;
}

void totals_count(const struct totals_entry *entry, int64_t duration_ns, int64_t amount)
{
    struct totals_row *row = entry->row;
    if (entry->key.timed) {
        atomic_fetch_add_explicit(&row->total_ns, duration_ns, memory_order_relaxed);
        lower_to(&row->min_ns, duration_ns);
        raise_to(&row->max_ns, duration_ns);
    }
    if (amount)
        atomic_fetch_add_explicit(&row->amount, amount, memory_order_relaxed);
    /* Last, so that whoever sees the count sees what it counts. */
    atomic_fetch_add_explicit(&row->count, 1, memory_order_release);
}

static void make_fact(const struct totals_row *row, const struct totals_key *key, int64_t id, struct fact *fact)
{
    int64_t count = load_acquire(&row->count);
    *fact = (struct fact){FACT_TOTALS, .totals = {id, count, row->total_ns, row->min_ns, row->max_ns, row->amount}};
    memcpy(fact->totals.key, key, sizeof *key);
}

bool totals_report(struct totals_entry *entry, struct fact *fact)
{
    make_fact(entry->row, &entry->key, entry->id, fact);
    int64_t before = entry->reported;
    entry->reported = fact->totals.count;
    return entry->reported > before;
}

bool totals_read(const struct chunk *chunk, uint32_t length, size_t block_bytes, int64_t index, struct fact *fact)
{
    const struct totals_row *row = row_at(chunk, index);
    if ((const uint8_t *)(row + 1) > chunk->bytes + length)
        return false;
    make_fact(row, &row->key, chunk->sequence * rows_per_block(block_bytes) + index, fact);
    return true;
}
