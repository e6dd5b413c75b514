/* What the files of the aggregator share among themselves. Those that take a record return false if it does not fit. */
#pragma once

#include "core/aggregate/state/rows.h"

bool aggregator_take_fact(struct aggregator *aggregator, const struct record *record);
bool aggregator_take_totals(struct aggregator *aggregator, const struct record *record);
bool aggregator_take_upload(struct aggregator *aggregator, const struct record *record);
bool aggregator_take_enqueue(struct aggregator *aggregator, const struct record *record, bool last_try);
bool aggregator_take_end(struct aggregator *aggregator, const struct record *record);

/* aggregator_take_fact() for one that `is_replay`. */
void aggregator_replay_fact(struct aggregator *aggregator, const struct record *record);

/* Counts the device's undecided commands that `next`, which has just ended, decides. If it is NULL, all of them. */
void aggregator_decide(struct aggregator *aggregator, struct device_state *device, const struct command *next);

/* Counts the commands in flight as not timed, because the records of their ends are gone. */
void aggregator_give_up_ends(struct aggregator *aggregator);

/* Counts commands whose events were released unasked. */
void aggregator_count_unasked(struct aggregator *aggregator, struct operation *operation, int64_t count);

/* Counts a large transfer by what data_flow.h says of it. True if it may be needless. */
bool aggregator_follow_data(struct aggregator *aggregator, struct operation *transfer, const struct detail *detail);
