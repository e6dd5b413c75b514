/*
 * The account of each device's time: when it was busy, and why it was idle. One thread at a time, as part of a tally.
 *
 * Commands end out of order, so they wait in the device's ledger, and are swept in order of their start against the
 * recent history of the host's calls. docs/diagnosis.md gives the rules.
 */
#pragma once

#include "core/tally.h"

/* Adds a timed call to the host's history. */
void account_call(struct tally *tally, const struct record *record);

/* Ends the current stretch of host time, because its cause is about to change. */
void account_mark(struct tally *tally, int64_t time_ns);

/* Only maps since the last launch count as host work: one that outlasts a launch is persistent. */
static inline void account_note_maps(struct tally *tally, const struct detail *detail)
{
    if (detail->kind == KIND_KERNEL)
        tally->open_maps = 0;
    else if (!detail->status)
        tally->open_maps =
            max64(tally->open_maps + !!(detail->flags & COMMAND_MAPS) - !!(detail->flags & COMMAND_UNMAPS), 0);
}

/* Takes a command that succeeded. */
void account_command(struct tally *tally, struct ledger *ledger, const struct command *command);

/* Sweeps all that is left, up to `end_ns`. */
void account_close(struct tally *tally, int64_t end_ns);
