/* Reads all lanes of a store or a capture in time order, and hands each record to a sink. One thread at a time. */
#pragma once

#include "core/record_read.h"

struct chunk_view {
    const uint8_t *bytes;
    uint32_t length;
    bool sealed; /* it will not grow, and another chunk follows */
};

struct source {
    void *context;
    int64_t (*count_lanes)(void *context);
    /* Asking for a lane's next chunk gives up the one before. False if there is no such chunk. */
    bool (*view_chunk)(void *context, int64_t lane, int64_t sequence, struct chunk_view *view);
};

struct sink {
    void *context;
    /* May return false, unless `last_try`, to be offered the record again after those of other lanes. */
    bool (*take)(void *context, const struct record *record, bool last_try);
};

/* Of the first record of a lane that has not been folded. */
struct place {
    int64_t sequence, offset;
};

struct cursor {
    int64_t due_ns;        /* of `head` */
    bool loaded, deferred; /* whether `head` holds a record that is yet to be taken, and was refused once */
    int64_t lane;
    struct place place;
    const uint8_t *chunk_bytes;
    struct input input;
    struct record head;
    struct codec codec;
};

/* All zeros but `source` is a fold at the start. */
struct fold {
    struct source source;
    LIST(struct cursor *) cursors, heap;
    int64_t folded_bytes;
    bool damaged; /* a record could not be read, and its lane stops there */
};

/* Folds records up to `until_ns`. True if it stopped early, after about `most` of them. */
bool fold_run(struct fold *fold, struct sink sink, int64_t until_ns, int64_t most);

/* Saves or restores how far each lane has been folded. */
void fold_save(const struct fold *fold, FILE *out);
void fold_load(struct fold *fold, struct input *input);

void fold_free(struct fold *fold);

/* The parts of fold_run(), for a caller that wants its sink inlined. */

/* Puts the lanes that have a record due on the heap, and returns how many there are. */
size_t fold_begin(struct fold *fold, int64_t until_ns);
void fold_sift(struct cursor **heap, size_t count, size_t at);

/* Loads the cursor's head from where its place says. False if there is nothing there yet. */
bool fold_load_head(struct fold *fold, struct cursor *cursor);

/* Takes records from one lane for as long as it is first. Returns how many. */
ALWAYS_INLINE int64_t fold_lane(struct fold *fold, struct cursor *cursor, struct sink sink, int64_t limit_ns)
{
    /* Far more than the clocks of two cores differ by, which is how a record can sort before one that it depends on. */
    const int64_t deferral_ns = MILLISECOND;
    struct input input = cursor->input;
    const uint8_t *taken_to = cursor->chunk_bytes + cursor->place.offset;
    int64_t taken = 0;
    bool deferred = cursor->deferred, loaded = true;
    for (;;) {
        if (unlikely(!sink.take(sink.context, &cursor->head, deferred))) {
            deferred = true;
            break;
        }
        deferred = false;
        taken++;
        taken_to = input.at;
        loaded = input.at < input.end;
        if (likely(loaded))
            get_record(&input, &cursor->codec, &cursor->head);
        if (unlikely(!loaded || input.bad) || cursor->head.time_ns > limit_ns)
            break;
    }
    fold->folded_bytes += taken_to - cursor->chunk_bytes - cursor->place.offset;
    fold->damaged |= input.bad;
    cursor->place.offset = taken_to - cursor->chunk_bytes;
    cursor->input = input;
    cursor->loaded = loaded && !input.bad;
    cursor->deferred = deferred;
    cursor->due_ns = cursor->head.time_ns + (deferred ? deferral_ns : 0);
    return taken;
}

ALWAYS_INLINE bool fold_run_inline(struct fold *fold, struct sink sink, int64_t until_ns, int64_t most)
{
    size_t count = fold_begin(fold, until_ns);
    struct cursor **heap = fold->heap.items;
    while (count && most > 0) {
        struct cursor *cursor = heap[0];
        int64_t limit_ns = until_ns;
        for (size_t child = 1; child < 3 && child < count; child++)
            limit_ns = min64(limit_ns, heap[child]->due_ns);
        most -= fold_lane(fold, cursor, sink, limit_ns);
        if ((unlikely(!cursor->loaded) && !fold_load_head(fold, cursor)) || unlikely(cursor->head.time_ns > until_ns))
            heap[0] = heap[--count];
        if (count == 2 && heap[1]->due_ns <= heap[0]->due_ns) {
            cursor = heap[0];
            heap[0] = heap[1];
            heap[1] = cursor;
        } else if (count > 2) {
            fold_sift(heap, count, 0);
        }
    }
    return count > 0;
}
