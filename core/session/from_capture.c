#include "core/session/from_capture.h"

#include "core/session/session.h"
#include "core/store/totals.h"

enum { BYTES_PER_STEP = 4 << 20 };

/* Of the most recent segments of a running process, the oldest eighth may be gone by the time that they are read. */
enum { PARTS_OF_RECENT = 8 };

bool intro_from_capture(struct capture *capture, struct profile *intro)
{
    if (!capture_load_intro(capture, &intro_layout, intro) || intro->processes.count != 1)
        capture_damaged(capture, "its description of the session cannot be read");
    return !capture->problem;
}

static bool start_from_capture(struct capture *capture, struct aggregator *aggregator)
{
    struct profile intro = {0};
    if (intro_from_capture(capture, &intro) && !aggregator_start(aggregator, &intro))
        capture_out_of_memory(capture);
    profile_free(&intro);
    return !capture->problem;
}

static bool resume(struct capture *capture, struct whole_run *run, struct merge_reader *reader)
{
    size_t size = 0;
    uint8_t *bytes = capture_checkpoint(capture, &size);
    struct input input = {.at = bytes, .end = bytes ? bytes + size : NULL, .bad = !bytes};
    if (bytes) {
        struct bookmark bookmark = {0};
        fields_load(&bookmark_layout, &bookmark, &input);
        fields_load(&aggregator_layout, &run->aggregator, &input);
        if (input.at < input.end)
            fields_load(&segment_list_layout, &run->segments, &input);
        input.bad = input.bad || !merge_reader_resume(reader, &bookmark);
        fields_free(&bookmark_layout, &bookmark);
        free(bytes);
    }
    if (!input.bad && run->aggregator.profile.processes.count == 1)
        return true;
    whole_run_free(run);
    merge_reader_free(reader);
    *reader = (struct merge_reader){.source = reader->source};
    /* The start of the timeline is still whole. */
    return capture->cut ? start_from_capture(capture, &run->aggregator)
                        : capture_damaged(capture, "its checkpoint cannot be read");
}

/* What the writers added to their totals after the process last looked at them. */
static void take_totals(const struct capture *capture, struct aggregator *aggregator)
{
    struct record record = {RECORD_FACT, aggregator->now_ns};
    list_each(chunk, &capture->totals)
        for (int64_t row = 0; totals_read(chunk->copy, chunk->length, capture->header->block_bytes, row, &record.fact);
             row++)
            aggregator_take(aggregator, &record, true);
}

/* To within a chunk for each log. */
static int64_t count_unread_bytes(const struct capture *capture, const struct merge_reader *reader)
{
    int64_t chunks = 0;
    list_each(chunk, &capture->records) {
        struct cursor *const *cursor = list_at(&reader->cursors, chunk->owner);
        chunks += !cursor || chunk->sequence >= (*cursor)->sequence;
    }
    return chunks * capture->header->block_bytes;
}

static void read_to_end(struct capture *capture, struct aggregator *aggregator, struct merge_reader *reader,
                        bool replay_follows)
{
    int64_t before_bytes = reader->read_bytes, unread_bytes = count_unread_bytes(capture, reader);
    int64_t replayed_bytes = replay_follows ? capture_records_bytes(capture) : 0;
    struct meter meter =
        meter_take(&capture->meter, (double)unread_bytes / (double)(unread_bytes + replayed_bytes + 1));
    while (aggregator_read(aggregator, reader, INT64_MAX, BYTES_PER_STEP))
        meter_show(meter, reader->read_bytes - before_bytes, unread_bytes);
}

static void read_records(struct capture *capture, struct whole_run *run, bool replay_follows)
{
    const struct capture_status *status = capture->status;
    struct aggregator *aggregator = &run->aggregator;
    struct merge_reader reader = {.source = capture_source(capture)};
    capture->gap = false;
    if (status->checkpoint ? resume(capture, run, &reader) : start_from_capture(capture, aggregator)) {
        read_to_end(capture, aggregator, &reader, replay_follows);
        if (!capture->finalized)
            take_totals(capture, aggregator);
    }

    bool excused = capture->cut || status->spilled;
    bool lags = !capture->finalized && (capture->running || capture->header->mirrored);
    bool incomplete = capture->finalized ? reader.read_bytes != status->read_bytes : excused || (capture->gap && !lags);
    if (reader.damaged)
        capture_damaged(capture, "a record cannot be read");
    if (incomplete && !excused)
        capture_damaged(capture, "some of its chunks are missing");
    aggregator->profile.capture.incomplete = incomplete;
    /* Logs that end at different moments leave records whose partners are missing. That is no loss in recording. */
    if (incomplete || lags)
        aggregator->profile.losses[LOSS_ORPHANS] = 0;
    capture->unknown += reader.unknown_records;
    merge_reader_free(&reader);
}

void take_open_calls(const struct capture *capture, const struct whole_run *run, struct aggregator *aggregator)
{
    if (capture->finalized || run->aggregator.profile.capture.incomplete)
        return;
    list_each(chunk, &capture->records) {
        struct fact fact = {
            FACT_OPEN_CALL,
            .open_call = {.thread = chunk->thread, .call = chunk->open_call, .kernel = chunk->open_kernel}};
        if (capture_chunk_is_current(capture, chunk) && chunk->open_call)
            aggregator_take(aggregator, &(struct record){RECORD_FACT, run->end_ns, .fact = fact}, true);
    }
}

/* A process has no thread to say that it is alive until it has a queue, but on its host the clock tells. */
static int64_t last_alive_ns(const struct capture *capture, const struct aggregator *aggregator)
{
    bool unstated = capture->running && !capture->status->alive_ns && !capture->header->mirrored;
    const struct process *process = list_at(&aggregator->profile.processes, 0);
    int64_t alive_ns =
        unstated && process ? read_clock_ns(CLOCK_MONOTONIC_RAW) - process->clock_origin_ns : capture->status->alive_ns;
    return clamp64(alive_ns, 0, TIME_LIMIT_NS);
}

/* Without a list of segments, the timeline runs from the start for as long as the header says. */
static bool make_up_segments(const struct capture_status *status, segment_list *segments)
{
    return list_append(segments) &&
           (!status->timeline_end || list_add(segments, {clamp64(status->timeline_end_ns, 0, TIME_LIMIT_NS), true}));
}

static void give_up_oldest_recent(segment_list *segments)
{
    size_t first = segments->count;
    while (first && !segments->items[first - 1].lost)
        first--;
    for (size_t index = first; first && index < first + (segments->count - first) / PARTS_OF_RECENT; index++)
        segments->items[index].lost = true;
}

static void check_segments(struct capture *capture, segment_list *segments)
{
    if (!segments->count) {
        if (!make_up_segments(capture->status, segments))
            capture_out_of_memory(capture);
        return;
    }
    int64_t earliest_ns = 0;
    list_each(segment, segments)
        earliest_ns = segment->start_ns = clamp64(segment->start_ns, earliest_ns, TIME_LIMIT_NS);
    capture_check_segments(capture, segments);
    if (capture->running && capture->status->blocks > SHORT_CAPTURE_BLOCKS)
        give_up_oldest_recent(segments);
}

bool whole_run_read(struct capture *capture, struct whole_run *run, bool replay_follows)
{
    struct aggregator *aggregator = &run->aggregator;
    read_records(capture, run, replay_follows);
    if (capture->problem)
        return false;
    check_segments(capture, &run->segments);
    aggregator->reads_version1 = capture->header->version == 1;
    run->end_ns =
        max64(aggregator->now_ns, aggregator->profile.capture.incomplete ? 0 : last_alive_ns(capture, aggregator));
    take_open_calls(capture, run, aggregator);
    return !capture->problem;
}

void whole_run_free(struct whole_run *run)
{
    aggregator_free(&run->aggregator);
    fields_free(&segment_list_layout, &run->segments);
}

/* Fills a zeroed aggregator, with the period narrowed to what is kept of it. Returns where that ends. */
static int64_t aggregate_period(struct capture *capture, const struct whole_run *run, struct period period,
                                struct aggregator *into)
{
    struct replay replay = {capture, &run->aggregator, &run->segments, period};
    struct aggregator *aggregator = &replay.aggregator;
    int stretches = 0;
    while (replay_next_stretch(&replay)) {
        bool reaches_end = replay.stretch.to_ns == run->end_ns;
        replay_read_lead_in(&replay);
        if (stretches++)
            aggregator->spans_gap = true;
        else
            aggregator_reset(aggregator, replay.stretch.from_ns);
        /* A command that hangs belongs in the last moments of a run, however long before them it was enqueued. */
        if (reaches_end)
            aggregator_inherit_in_flight(aggregator, replay.whole);
        replay_read_stretch(&replay, NULL);
        if (reaches_end)
            take_open_calls(capture, run, aggregator);
        else if (replay.end < run->segments.count)
            aggregator_reach_gap(aggregator);
    }
    if (!stretches)
        capture_fail(capture, WINDOW_IN_GAP);
    aggregator->profile.losses[LOSS_ORPHANS] = 0;
    aggregator->reads_version1 = run->aggregator.reads_version1;
    *into = *aggregator;
    return replay.stretch.to_ns;
}

static struct period period_of(struct window window, const struct whole_run *run)
{
    int64_t begin_ns = run->aggregator.begin_ns, length_ns = run->end_ns - begin_ns;
    int64_t from_ns = window.last_ns ? max64(length_ns - window.last_ns, 0) : min64(window.from_ns, length_ns);
    return (struct period){begin_ns + from_ns, begin_ns + min64(window.to_ns, length_ns)};
}

/* A row of commands is named after their function, which may be one that a later release added. */
static void name_unknown_functions(struct aggregator *aggregator)
{
    for (int list = KIND_TRANSFER; list < OPERATION_LISTS; list++)
        list_each(row, &aggregator->operations[list])
            row->result.name = row->result.name ? row->result.name : strdup("(unknown function)");
}

static void add_state_of_capture(const struct capture *capture, bool incomplete, struct profile *profile)
{
    profile_add_status(profile, capture->status);
    profile->capture.running = capture->running;
    profile->capture.incomplete = incomplete;
    if (capture->finalized && !incomplete)
        profile_finalize(profile, (enum end_reason)capture->status->end_reason);
    if (capture->cut && incomplete && !profile->capture.timeline_end) {
        profile->capture.timeline_end = TIMELINE_CUT;
        profile->capture.timeline_end_ns = profile->session.elapsed_ns;
    }
}

bool profile_from_capture(struct capture *capture, struct window window, struct profile *profile)
{
    struct whole_run run = {0};
    struct aggregator part = {0};
    if (whole_run_read(capture, &run, window_is_partial(window))) {
        bool incomplete = run.aggregator.profile.capture.incomplete;
        int64_t run_start_time = run.aggregator.profile.session.start_time + run.aggregator.begin_ns;
        struct period period = period_of(window, &run);
        bool is_part = period.from_ns > run.aggregator.begin_ns || period.to_ns < run.end_ns;
        if (is_part && period.from_ns >= period.to_ns)
            capture_fail(capture, WINDOW_PAST_END);
        struct aggregator *aggregator = is_part ? &part : &run.aggregator;
        int64_t end_ns = is_part ? aggregate_period(capture, &run, period, &part) : run.end_ns;
        if (!capture->problem) {
            name_unknown_functions(aggregator);
            note_timeline_gaps(aggregator, &run.segments, is_part ? period : (struct period){period.from_ns, INT64_MAX},
                               run.end_ns);
            aggregator_finish(aggregator, end_ns, profile);
            profile->capture.run_start_time = is_part ? run_start_time : UNMEASURED;
            add_state_of_capture(capture, incomplete, profile);
        }
    }
    aggregator_free(&part);
    whole_run_free(&run);
    return !capture->problem;
}
