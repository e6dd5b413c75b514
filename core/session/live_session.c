#include "core/session/live_session.h"

#include "core/session/replay.h"

/* About a millisecond's work, so that the writers never wait long for blocks. */
#define BYTES_PER_READ (256 * KIB)

/* A reader replays what follows the newest checkpoint, which for this much takes a quarter of a second. */
#define BYTES_PER_CHECKPOINT (64 * MIB)

/* Each work size of a kernel makes a checkpoint dearer, so a run that has thousands reads this much for each first. */
#define BYTES_PER_SHAPE (16 * KIB)

/* A segment is a 64th of the archive, but no more than this, nor less than 128 times what it takes to describe it. */
enum { SEGMENTS_PER_ARCHIVE = 64, MOST_BLOCKS_PER_SEGMENT = 64, BYTES_PER_DESCRIBED_BYTE = 128 };

/* Many of the worst anomalies lie close together, or were lost already. */
enum { ANOMALIES_CONSIDERED = 64 };

/* Closes a stream to memory. False unless all of it was `saved`. */
static bool close_saved(FILE *out, bool saved)
{
    saved &= !ferror(out);
    return !fclose(out) && saved;
}

bool live_session_start(struct live_session *live, struct profile *intro, struct store_plan plan)
{
    char *bytes = NULL;
    FILE *out = open_memstream(&bytes, &plan.intro_bytes);
    if (out && close_saved(out, fields_save(&intro_layout, intro, out))) {
        plan.intro = bytes;
        live->store = store_create(&plan);
    }
    free(bytes);
    if (!live->store)
        return false;
    live->reader.source = store_source(live->store);
    live->next_segment_bytes = (int64_t)plan.block_bytes;
    live->next_checkpoint_bytes = BYTES_PER_CHECKPOINT;
    return list_append(&live->store->pool.archive.segments) && session_start(&live->main, intro);
}

static bool take(void *context, const struct record *record, bool last_try)
{
    struct live_session *live = context;
    if (session_record(&live->main, record, last_try) == SESSION_OUT_OF_ORDER)
        return false;
    if (!(record->kind == RECORD_FACT && record->fact.kind == FACT_RESET))
        list_each(session, &live->named)
            if (!(*session)->awaits_reader && (*session)->aggregator.profile.processes.count)
                session_record(*session, record, true);
    return true;
}

/* Another program has written over a log's records, or truncated them away. Those in later blocks are sound. */
static void skip_damage(struct live_session *live, int64_t latest_ns)
{
    struct merge_reader *reader = &live->reader;
    store_check_file(live->store);
    list_each(cursor, &reader->cursors)
        if ((*cursor)->damaged || ((*cursor)->at < (*cursor)->end && (*cursor)->next_ns > latest_ns)) {
            merge_reader_skip_chunk(reader, *cursor);
            thread_log_leave_block(live->store->logs[(*cursor)->log]);
        }
    reader->damaged = false;
}

/* Adds a segment that starts at what has been read. NULL if memory is short. */
static struct segment *add_segment(struct live_session *live, segment_list *segments)
{
    struct segment *segment = list_append(segments);
    if (!segment)
        return NULL;
    segment->start_ns = live->main.aggregator.now_ns;
    if (merge_reader_mark(&live->reader, &segment->bookmark) &&
        aggregator_note_standing(&live->main.aggregator, &segment->standing))
        return segment;
    fields_free(&segment_layout, &segments->items[--segments->count]);
    return NULL;
}

static void begin_segment(struct live_session *live)
{
    struct block_pool *pool = &live->store->pool;
    const struct aggregator *aggregator = &live->main.aggregator;
    segment_list *segments = &pool->archive.segments;
    struct segment *last = list_last(segments);
    if (!last || live->reader.read_bytes == last->bookmark.read_bytes)
        return;
    /* A checkpoint may cut a segment so short that it would be kept alone, as a sliver within a gap. */
    if (segments->count > 1 && !last[-1].lost &&
        live->reader.read_bytes - last->bookmark.read_bytes < (int64_t)pool->file.block_bytes) {
        last[-1].lost = last->lost;
        fields_free(&segment_layout, &segments->items[--segments->count]);
    }
    segments_join_lost(segments);
    add_segment(live, segments);
    int64_t blocks = clamp64(pool->archive.count / SEGMENTS_PER_ARCHIVE, 1, MOST_BLOCKS_PER_SEGMENT);
    size_t described_bytes = live->reader.cursors.count * sizeof(struct log_place) +
                             aggregator->totals.count * sizeof(struct counted_totals) + aggregator->slots.count / 8;
    live->next_segment_bytes = live->reader.read_bytes + max64(blocks * (int64_t)pool->file.block_bytes,
                                                               BYTES_PER_DESCRIBED_BYTE * (int64_t)described_bytes);
}

static bool begin_timeline(struct live_session *live, struct session *session)
{
    session->timeline->first_chunk = live->store->pool.archive.chunks.count;
    return add_segment(live, &session->timeline->segments);
}

static struct session *next_to_start(const struct live_session *live, int64_t until_ns)
{
    struct session *first = NULL;
    list_each(session, &live->named)
        if ((*session)->awaits_reader && (*session)->begin_ns <= (first ? first->begin_ns : until_ns))
            first = *session;
    return first;
}

static void start_named(struct live_session *live, struct session *session)
{
    if (!session_branch(session, &live->main) || (session->timeline && !begin_timeline(live, session)))
        aggregator_out_of_memory(&session->aggregator);
}

bool live_session_read(struct live_session *live, int64_t now_ns)
{
    struct capture_file *file = &live->store->pool.file;
    struct merge_reader *reader = &live->reader;
    if (live->store->pool.closed)
        return false;
    capture_file_set_status(file, alive_ns, max64(now_ns, file->status.alive_ns));
    struct session *starting = next_to_start(live, now_ns);
    int64_t before = reader->read_bytes, until_ns = starting ? starting->begin_ns : now_ns;
    int64_t most_bytes = clamp64(live->next_segment_bytes - before, 1, BYTES_PER_READ);
    bool more = live->named.count ? merge_reader_run(reader, (struct record_handler){live, take}, until_ns, most_bytes)
                                  : aggregator_read(&live->main.aggregator, reader, until_ns, most_bytes);
    if (reader->read_bytes >= live->next_segment_bytes)
        begin_segment(live);
    if (starting && !more)
        start_named(live, starting);
    live->main.cached &= reader->read_bytes == before;
    live->main.begin_ns = live->main.aggregator.begin_ns;
    more |= reader->damaged || starting;
    if (reader->damaged || (file->faulted && file->error != ERROR_FILE_CHANGED))
        skip_damage(live, INT64_MAX);
    if (reader->skipped_bytes)
        capture_file_count_loss(file, LOSS_DESTROYED, reader->skipped_bytes);
    reader->skipped_bytes = 0;
    return more;
}

static bool save_state(struct live_session *live, FILE *out)
{
    struct bookmark bookmark = {0};
    bool saved = merge_reader_mark(&live->reader, &bookmark) && fields_save(&bookmark_layout, &bookmark, out) &&
                 aggregator_save(&live->main.aggregator, out) &&
                 fields_save(&segment_list_layout, &live->store->pool.archive.segments, out);
    fields_free(&bookmark_layout, &bookmark);
    return saved;
}

static void checkpoint(struct live_session *live)
{
    struct block_pool *pool = &live->store->pool;
    struct moment_of_interest worst[ANOMALIES_CONSIDERED];
    begin_segment(live);
    archive_pin(&pool->archive, pool->file.block_bytes, worst,
                aggregator_worst_anomalies(&live->main.aggregator, worst, LENGTH(worst)));
    char *bytes = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&bytes, &size);
    bool saved = out && close_saved(out, save_state(live, out));
    store_checkpoint(live->store, saved ? (uint8_t *)bytes : NULL, size);
    free(bytes);
    live->next_checkpoint_bytes = live->reader.read_bytes + max64(BYTES_PER_CHECKPOINT, 3 * (int64_t)size);
}

static bool replay_would_be_long(const struct live_session *live)
{
    return live->reader.read_bytes >=
           max64(live->next_checkpoint_bytes, live->main.aggregator.shapes * BYTES_PER_SHAPE);
}

void live_session_supply(struct live_session *live)
{
    struct block_pool *pool = &live->store->pool;
    if (pool->closed)
        return;
    if (store_supply(live->store) || (replay_would_be_long(live) && !block_pool_is_in_memory(pool))) {
        checkpoint(live);
        store_supply(live->store);
    }
}

static void record_own_fact(struct live_session *live, int64_t now_ns, const struct fact *fact)
{
    if (!live->log && (live->log = store_add_log(live->store)))
        live->log->never_waits = true;
    if (live->log)
        thread_log_add_fact(live->log, now_ns, fact);
}

void live_session_look_around(struct live_session *live, int64_t now_ns)
{
    if (live->store->pool.closed)
        return;
    /* Damage can read as a record from the far future, which would hold up its log for ever. */
    skip_damage(live, now_ns + 60 * SECOND);
    struct fact fact;
    for (struct totals_entry *entry = live->store->totals; entry; entry = entry->older)
        if (totals_report(entry, &fact))
            record_own_fact(live, now_ns, &fact);
}

/* False if the log's thread is in no call that began `least_ns` or more before `now_ns`. */
static bool find_open_call(const struct thread_log *log, int64_t now_ns, int64_t least_ns, struct fact *fact)
{
    const struct block *block = log ? log->block : NULL;
    if (!block)
        return false;
    const struct chunk *chunk = block->chunk;
    int64_t call = chunk->open_call, since_ns = (int64_t)((uint64_t)call >> OPEN_CALL_BITS);
    *fact = (struct fact){FACT_OPEN_CALL,
                          .open_call = {.thread = chunk->thread, .call = call, .kernel = chunk->open_kernel}};
    return since_ns ? since_ns <= now_ns - least_ns : call && !least_ns;
}

void live_session_note_open_calls(struct live_session *live, int64_t now_ns, int64_t least_ns)
{
    struct fact fact;
    for (int64_t id = 0; id < live->store->log_count; id++)
        if (find_open_call(live->store->logs[id], now_ns, least_ns, &fact))
            record_own_fact(live, now_ns, &fact);
}

/* For a profile that ends while the capture goes on, and so must not hold these facts. */
static void add_open_calls(const struct live_session *live, struct aggregator *aggregator, int64_t now_ns)
{
    struct record record = {RECORD_FACT, now_ns};
    for (int64_t id = 0; id < live->store->log_count; id++)
        if (find_open_call(live->store->logs[id], now_ns, NOTABLE_OPEN_CALL_NS, &record.fact))
            aggregator_take(aggregator, &record, true);
}

/* While every chunk is where it was written, a few blocks spare the reader a look at all of them. */
static bool list_blocks(const struct store *store, struct session_timeline *timeline)
{
    const struct archive *archive = &store->pool.archive;
    bool whole = true;
    for (size_t i = timeline->first_chunk; i < archive->chunks.count; i++)
        whole &= list_add(&timeline->blocks, archive->chunks.items[i].block) != NULL;
    for (int64_t id = 0; id < store->log_count; id++) {
        const struct block *block = store->logs[id] ? store->logs[id]->oldest : NULL;
        whole &= !block || list_add(&timeline->blocks, block->number);
    }
    return whole;
}

/* The session's first segment began within one of the store's, and is lost if the reader misses its chunks. */
static bool copy_segments(const segment_list *all, segment_list *own)
{
    int64_t first_bytes = own->items[0].bookmark.read_bytes;
    list_each(segment, all) {
        struct segment *copy = segment->bookmark.read_bytes > first_bytes ? list_append(own) : NULL;
        if (segment->bookmark.read_bytes > first_bytes && (!copy || !fields_copy(&segment_layout, copy, segment)))
            return false;
    }
    return true;
}

static bool end_timeline(struct live_session *live, struct session *session, int64_t now_ns)
{
    struct store *store = live->store;
    struct session_timeline *timeline = session->timeline;
    store_mirror(store);
    bool whole = timeline->segments.count && (block_pool_has_moved_chunks(&store->pool)
                                                  ? copy_segments(&store->pool.archive.segments, &timeline->segments)
                                                  : list_blocks(store, timeline));
    struct segment *after = whole ? add_segment(live, &timeline->segments) : NULL;
    if (after) {
        after->start_ns = timeline->end_ns = now_ns;
        after->lost = true;
    }
    if (after && aggregator_copy(&timeline->whole, &session->aggregator))
        return true;
    aggregator_free(&timeline->whole);
    return false;
}

static void add_gaps(const struct live_session *live, struct aggregator *aggregator, int64_t now_ns)
{
    note_timeline_gaps(aggregator, &live->store->pool.archive.segments, (struct period){aggregator->begin_ns, now_ns},
                       now_ns);
}

enum session_error live_session_begin(struct live_session *live, struct session *session, struct session_info *info,
                                      int64_t now_ns, bool keeps_timeline)
{
    if (live->store->pool.closed)
        return SESSION_COMPLETED;
    session->timeline = keeps_timeline ? calloc(1, sizeof *session->timeline) : NULL;
    if ((keeps_timeline && !session->timeline) || !list_add(&live->named, session))
        return SESSION_NO_MEMORY;
    /* Totals from before the session must be recorded before it. */
    live_session_look_around(live, now_ns);
    session_announce(session, info, now_ns);
    return SESSION_OK;
}

bool live_session_copy(struct live_session *live, struct session *session, int64_t now_ns, struct aggregator *copy)
{
    session->cached = aggregator_copy(copy, &session->aggregator);
    if (session->cached) {
        add_open_calls(live, copy, now_ns);
        add_gaps(live, copy, now_ns);
    }
    return session->cached;
}

void live_session_end(struct live_session *live, struct session *session, int64_t now_ns, enum end_reason reason)
{
    struct capture_file *file = &live->store->pool.file;
    if (session == &live->main) {
        store_close_logs(live->store, &live->reader);
        /* Only a checkpoint tells a reader which segments are lost. After a long run it also spares a replay. */
        if ((block_pool_has_moved_chunks(&live->store->pool) || file->status.checkpoint) &&
            !block_pool_is_in_memory(&live->store->pool))
            checkpoint(live);
        add_gaps(live, &session->aggregator, now_ns);
        capture_file_set_status(file, alive_ns, now_ns);
        store_finalize(live->store, &live->reader, reason);
        return;
    }
    if (!session->aggregator.profile.blocked_calls.count)
        add_open_calls(live, &session->aggregator, now_ns);
    if (session->timeline && !end_timeline(live, session, now_ns))
        aggregator_out_of_memory(&session->aggregator);
    add_gaps(live, &session->aggregator, now_ns);
    list_each(named, &live->named)
        if (*named == session)
            *named = live->named.items[--live->named.count];
}
