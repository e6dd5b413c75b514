/*
 * Builds a profile from records in time order. The profile at exit, that of a crashed process and a live query all
 * come from here. One thread at a time.
 *
 * Records may come from a damaged file, so every number that selects a row is checked where it is used.
 */
#pragma once

#include "core/aggregate/state/state.h"
#include "core/store/archive.h"

/* Starts a zeroed aggregator with the session and process of `intro`, which it empties. False if memory is short. */
bool aggregator_start(struct aggregator *aggregator, struct profile *intro);

/* A record handler for merge_reader_run(). */
bool aggregator_take(void *aggregator, const struct record *record, bool last_try);

/* merge_reader_run() into this aggregator alone, and faster. */
bool aggregator_read(struct aggregator *aggregator, struct merge_reader *reader, int64_t until_ns, int64_t most_bytes);

/* Takes the end of a command without moving the clock on, for one that outlasts a window. */
bool aggregator_done(struct aggregator *aggregator, const struct record *record);

/* Fills a zeroed `standing`. False if memory is short. */
bool aggregator_note_standing(const struct aggregator *aggregator, struct standing *standing);

/* Makes things stand like that, or with NULL as at the start, and forgets what is in flight. False if memory is short.
 */
bool aggregator_restore(struct aggregator *aggregator, const struct standing *standing);

/* Whether a command is in flight whose end may yet be recorded. */
bool aggregator_awaits_ends(const struct aggregator *aggregator);

/* The records that would come next are not kept, so what is in flight counts as not timed. */
void aggregator_reach_gap(struct aggregator *aggregator);

/* Whether every command and call was timed, so that the devices' idle time can be explained. */
bool aggregator_keeps_account(const struct aggregator *aggregator);

/* Takes over the commands that `whole` has in flight, of those that were enqueued before this aggregator began. */
void aggregator_inherit_in_flight(struct aggregator *aggregator, const struct aggregator *whole);

/* The launches that took longer than expected by the most, worst first. Returns how many of `most` it filled in. */
size_t aggregator_worst_anomalies(const struct aggregator *aggregator, struct moment_of_interest *worst, size_t most);

/* Counts the commands that were kept back in case the next end showed them to be part of a batch. */
void aggregator_settle(struct aggregator *aggregator);

/* Forgets what was measured before `time_ns`. Names and live allocations stay. */
void aggregator_reset(struct aggregator *aggregator, int64_t time_ns);

/* The finished profile as of `end_ns`. After it the aggregator can only be freed. */
void aggregator_finish(struct aggregator *aggregator, int64_t end_ns, struct profile *profile);

/* Visits the operations, scopes and, if asked, API functions that have run so far. It is cheaper than a finish. */
void aggregator_visit(struct aggregator *aggregator, bool with_api,
                      void (*visit)(void *context, const char *name, int64_t count, const struct stats *time_ns),
                      void *context);

/* If memory is short it returns false, and `to` can only be freed. */
bool aggregator_copy(struct aggregator *to, const struct aggregator *from);

/* The same for a copy that is reset at `time_ns`, at a cost that does not grow with what was measured. */
bool aggregator_branch(struct aggregator *to, const struct aggregator *from, int64_t time_ns);

/* As fields_load() reads it with `aggregator_layout`. */
bool aggregator_save(const struct aggregator *aggregator, FILE *out);

void aggregator_free(struct aggregator *aggregator);
