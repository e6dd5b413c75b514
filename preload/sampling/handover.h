/* Creates this process's channel, and hands it to the sampler in "clprof run". One thread at a time. */
#pragma once

#include "core/samples/channel.h"

/* NULL while this process is not sampled. Any thread may read it, and signal handlers too. */
extern INTERNAL struct channel *_Atomic sampling_channel;

/* Marks a function of ours that only passes a call of the program's on, so that samples leave its frame out. */
#define UNSEEN_SECTION "unseen"
#define UNSEEN __attribute__((section(UNSEEN_SECTION)))

/* Returns NULL, or why it failed. It never waits, and keeps no descriptor. */
const char *handover_channel(const char *sampler_name, int64_t interval_ns);

/* The channel, but NULL in a child of vfork() or clone(), which sees its parent's. Any thread. */
struct channel *handover_own_channel(void);

/* False once the sampler's process is known to be gone. Any thread. */
bool handover_sampler_lives(void);

/* For a forked child. */
void handover_forget(void);
