/*
 * Reads all the logs of a store or a capture as one sequence in time order, and hands each record to a handler. One
 * thread at a time.
 *
 * Each log has a cursor. Those that have a record ready are in a heap, with the earliest on top.
 */
#pragma once

#include "core/format/decode.h"
#include "core/format/saved.h"

struct chunk_view {
    const uint8_t *bytes; /* as core/format/decode.h asks, if they may be damaged */
    uint32_t length;
    bool sealed; /* it will not grow, and another chunk follows */
};

struct source {
    void *context;
    int64_t (*count_logs)(void *context);
    /* Asking for a log's next chunk gives up the one before. False if there is no such chunk. */
    bool (*view_chunk)(void *context, int64_t log, int64_t sequence, struct chunk_view *view);
};

struct record_handler {
    void *context;
    /*
     * Gets calls, commands, their ends, scopes and whole facts. A record can sort just before one that it depends on,
     * so unless it is the `last_try` this may return false, to be offered the record again after those of other logs.
     */
    bool (*take)(void *context, const struct record *record, bool last_try);
};

typedef LIST(int64_t) word_list;

struct cursor {
    const uint8_t *at, *end; /* the bytes that are in view and not yet read */
    int64_t next_ns, due_ns; /* the time of the record at `at`, and when it is offered */
    bool deferred, damaged;  /* that record was refused once, or cannot be read */
    bool skipping;           /* the rest of the chunk is passed over */
    int64_t log, sequence;
    int64_t viewed;      /* how far into its chunk `end` is */
    word_list long_fact; /* the pieces so far */
    struct codec codec;
};

/* How much of its chunk the cursor has read. */
static inline int64_t cursor_offset(const struct cursor *cursor)
{
    return cursor->viewed - (cursor->end - cursor->at);
}

/* All zeros but `source` is a reader at the start. */
struct merge_reader {
    struct source source;
    LIST(struct cursor *) cursors, heap;
    int64_t read_bytes, skipped_bytes;
    int64_t unknown_records; /* of kinds that a later release added */
    bool damaged;            /* a record could not be read, and its log stops there */
};

/* Reads records up to `until_ns`. True if it stopped early, after about `most_bytes` of them. */
bool merge_reader_run(struct merge_reader *reader, struct record_handler handler, int64_t until_ns, int64_t most_bytes);

/* Lets a log whose records are damaged go on with its next chunk. */
void merge_reader_skip_chunk(struct merge_reader *reader, struct cursor *cursor);

/* Where a log's first unread record is. */
struct log_place {
    int64_t sequence, offset;
    word_list long_fact;
};

/* How far each log has been read. */
struct bookmark {
    LIST(struct log_place) places;
    int64_t read_bytes;
};

extern const struct layout bookmark_layout;

/* Fills a zeroed bookmark. False if memory is short. */
bool merge_reader_mark(const struct merge_reader *reader, struct bookmark *bookmark);

/* Moves a reader that is at the start to a bookmark. False if that is damaged, or memory is short. */
bool merge_reader_resume(struct merge_reader *reader, const struct bookmark *bookmark);

void merge_reader_free(struct merge_reader *reader);

/* The rest is merge_reader_run() and its parts, for a caller that wants its handler inlined. */

/* Puts the logs that have a record due on the heap, and returns how many there are. */
size_t merge_reader_begin(struct merge_reader *reader, int64_t until_ns);
void merge_reader_sift(struct cursor **heap, size_t count, size_t at);

/* Finds the time of the cursor's next record. False if there is none yet. */
bool merge_reader_peek(struct merge_reader *reader, struct cursor *cursor);

/* Offers the cursor's next record, whatever its kind. False if that was refused, and so deferred, or is damaged. */
bool merge_reader_step(struct merge_reader *reader, struct cursor *cursor, struct record_handler handler);

/* Marks the cursor's next record as damaged, or else as deferred. Returns false. */
bool merge_reader_stop_at(struct merge_reader *reader, struct cursor *cursor, bool damaged);

/* The same as merge_reader_step() for a call, a command or its end, of which `head` has been read. */
ALWAYS_INLINE bool merge_reader_offer(struct merge_reader *reader, struct cursor *cursor, struct record_handler handler,
                                      struct input input, struct head head)
{
    struct record record;
    bool sound = get_body(&input, &cursor->codec, head, &record);
    if (unlikely(record.kind == RECORD_UNKNOWN))
        return merge_reader_step(reader, cursor, handler);
    if (unlikely(!sound) || unlikely(!handler.take(handler.context, &record, false)))
        return merge_reader_stop_at(reader, cursor, !sound);
    codec_accept(&cursor->codec, head, &record);
    cursor->at = input.at;
    return true;
}

/* Takes records from one log up to `limit_ns`. False if it has no more in view. */
ALWAYS_INLINE bool merge_reader_log(struct merge_reader *reader, struct cursor *cursor, struct record_handler handler,
                                    int64_t limit_ns)
{
    if (unlikely(cursor->deferred) && !merge_reader_step(reader, cursor, handler))
        return false;
    while (likely(cursor->at < cursor->end)) {
        struct input input = {cursor->at, cursor->end};
        struct head head = get_head(&input, &cursor->codec);
        if ((uint64_t)head.time_ns > (uint64_t)limit_ns) {
            cursor->next_ns = cursor->due_ns = head.time_ns;
            return head_is_sound(head);
        }
        /*
         * Four copies of one call: each knows its kind, and is compiled without the code for the others. Without the
         * last, "clprof report" runs 8% more instructions on a capture of "bench/load wait_each 100000".
         */
        // NOLINTBEGIN(bugprone-branch-clone,misc-redundant-expression)
        bool taken = head.kind - RECORD_PLAIN_CALL < API_COUNT
                         ? merge_reader_offer(reader, cursor, handler, input, head)
                     : head.kind == RECORD_COMMAND ? merge_reader_offer(reader, cursor, handler, input, head)
                     : is_end_of_command(head)     ? merge_reader_offer(reader, cursor, handler, input, head)
                     : head.kind == RECORD_CALL    ? merge_reader_offer(reader, cursor, handler, input, head)
                                                   : merge_reader_step(reader, cursor, handler);
        // NOLINTEND(bugprone-branch-clone,misc-redundant-expression)
        if (unlikely(!taken))
            return !cursor->damaged;
    }
    return false;
}

ALWAYS_INLINE bool merge_reader_run_inline(struct merge_reader *reader, struct record_handler handler, int64_t until_ns,
                                           int64_t most_bytes)
{
    size_t count = merge_reader_begin(reader, until_ns);
    struct cursor **heap = reader->heap.items;
    until_ns = min64(until_ns, TIME_LIMIT_NS - 1);
    for (int64_t before = reader->read_bytes; count && reader->read_bytes - before < most_bytes;) {
        /* The log on top goes on for as long as neither of its children in the heap is due. */
        struct cursor *cursor = heap[0];
        int64_t limit_ns = until_ns;
        for (size_t child = 1; child < 3 && child < count; child++)
            limit_ns = min64(limit_ns, heap[child]->due_ns);
        const uint8_t *from = cursor->at;
        bool in_view = merge_reader_log(reader, cursor, handler, limit_ns);
        reader->read_bytes += cursor->at - from;
        if ((unlikely(!in_view) && !merge_reader_peek(reader, cursor)) || unlikely(cursor->next_ns > until_ns))
            heap[0] = heap[--count];
        if (count == 2 && heap[1]->due_ns <= heap[0]->due_ns) {
            cursor = heap[0];
            heap[0] = heap[1];
            heap[1] = cursor;
        } else if (count > 2) {
            merge_reader_sift(heap, count, 0);
        }
    }
    return count > 0;
}
