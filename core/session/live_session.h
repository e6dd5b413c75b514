/*
 * Reads a live store into the process's session and any named ones, and checkpoints it. One thread at a time, which is
 * then the store's consumer. Nothing here takes long: a profile is finished and written apart from it.
 */
#pragma once

#include "core/session/session.h"
#include "core/store/store.h"

struct live_session {
    struct store *store;
    struct merge_reader reader;
    struct thread_log *log;        /* for its own facts */
    int64_t next_segment_bytes;    /* a new segment starts once the reader has read this many */
    int64_t next_checkpoint_bytes; /* the same for a checkpoint, unless the store needs one sooner */
    struct session main;
    LIST(struct session *) named;
};

/* Starts a zeroed live, taking over `intro`: the session and the process. False if memory is short. */
bool live_session_start(struct live_session *live, struct profile *intro, struct store_plan plan);

/* Reads a bounded number of records up to `now_ns`. True if there are more. */
bool live_session_read(struct live_session *live, int64_t now_ns);

/* Keeps the writers supplied with blocks. */
void live_session_supply(struct live_session *live);

/* Every so often, and before a profile is made: records the writers' totals, and looks for damage to the file. */
void live_session_look_around(struct live_session *live, int64_t now_ns);

/* Records the calls that have not returned for `least_ns` or more. Only just before the main session ends. */
void live_session_note_open_calls(struct live_session *live, int64_t now_ns, int64_t least_ns);

/* Starts a zeroed named session at `now_ns`, taking over `info`. It does not wait for the reader to get there. */
enum session_error live_session_begin(struct live_session *live, struct session *session, struct session_info *info,
                                      int64_t now_ns, bool keeps_timeline);

/* Copies a session's aggregator, to make its profile so far. If it returns false, `copy` can only be freed. */
bool live_session_copy(struct live_session *live, struct session *session, int64_t now_ns, struct aggregator *copy);

/* Ends a session at what has been read, for session_complete(). Ending the main one finalizes the capture. */
void live_session_end(struct live_session *live, struct session *session, int64_t now_ns, enum end_reason reason);

/* A call that a session ends in the middle of is worth naming from this length on. */
#define NOTABLE_OPEN_CALL_NS MILLISECOND
