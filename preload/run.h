/* This process's session, from its first call to its end. Any thread. */
#pragma once

#include "core/recorder.h"
#include "preload/opencl.h"
#include "preload/output.h"

extern INTERNAL struct run {
    struct store *_Atomic store; /* set once the members below are */
    pid_t pid;
    _Atomic int32_t slots_used;
    struct options options;
    struct output output;
    struct recorder recorder; /* under LOCK_RECORDER */
} run;

int recorder_lock(void);
void recorder_unlock(const int *unused);

/* Until the end of the block. Never taken on the launch path. */
#define LOCK_RECORDER __attribute__((cleanup(recorder_unlock), unused)) const int recorder_locked = recorder_lock()

/* Starts the session, the first time. NULL if it could not start. */
struct store *run_start(void);

bool run_has_started(void);

/* Folds all that has been recorded up to now, and returns that time. Needs the recorder's lock. */
int64_t run_catch_up(void);

/* Records what the open sessions between them ask for. Needs the recorder's lock. */
void run_update_mode(void);

/* Finalizes the session and writes its files, in bounded time. Safe in a signal handler and in a vfork() child. */
void run_finish(enum end_reason reason);

/* The same while the program runs on. */
void run_complete(enum end_reason reason);

void run_count_loss(enum loss loss);

/* In a forked child, which has a session of its own if it goes on to use OpenCL. */
void run_forget(void);
