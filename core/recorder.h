/*
 * Folds a live store into the process's session and any named ones, and checkpoints it.
 * One thread at a time, which is then the store's keeper.
 */
#pragma once

#include "core/session.h"
#include "core/store.h"

struct recorder {
    struct store *store;
    struct fold fold;
    struct session main;
    LIST(struct session *) named;
};

/* Starts a zeroed recorder, taking over `intro`: the session and the process. False if memory is short. */
bool recorder_start(struct recorder *recorder, struct profile *intro, struct store_plan plan);

/* Folds a bounded number of records up to `now_ns`. True if there are more. */
bool recorder_fold(struct recorder *recorder, int64_t now_ns);

/* Keeps the writers supplied with chunks. */
void recorder_supply(struct recorder *recorder);

/* A session's profile from what has been folded. NULL if memory is short. */
struct profile *recorder_profile(struct recorder *recorder, struct session *session, int64_t now_ns);

/* Ends a session at what has been folded. Ending the main one finalizes the capture. */
enum session_error recorder_complete(struct recorder *recorder, struct session *session, int64_t now_ns,
                                     enum end_reason reason);

void recorder_free(struct recorder *recorder);
