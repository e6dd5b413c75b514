/*
 * Holds what the host did, its calls and its samples, until idle_attribution.h has used it. Room is bounded, so adding
 * to it may attribute time. One thread at a time, as part of an aggregator.
 */
#pragma once

#include "core/aggregate/state/state.h"

/* As call_history_add() and call_history_mark(). The history is bounded, so these use up its older half when full. */
void host_history_add_call(struct aggregator *aggregator, const struct timed_call *call);
void host_history_mark(struct aggregator *aggregator, int64_t time_ns);

/* As call_history_add_own(). */
void host_history_add_own_work(struct aggregator *aggregator, struct own_span span);

/* As samples_take_fact(). The samples that are held are bounded, so this counts the older ones when there are many. */
void host_history_add_sampling_fact(struct aggregator *aggregator, const struct fact *fact);

/* Ends the history at `end_ns`, and uses up all of it. */
void host_history_finish(struct aggregator *aggregator, int64_t end_ns);
