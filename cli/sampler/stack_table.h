/*
 * Turns what was found on a thread's stack into the frames that the user is shown, and numbers the frames and stacks of
 * one process. The sampler's thread.
 *
 * Python's frames take the place of the interpreter's. All that lies within an OpenCL call becomes one frame with that
 * call's name, and the C library's frames around main() or a thread's function are left out.
 */
#pragma once

#include "cli/sampler/outbox.h"
#include "cli/sampler/unwind.h"
#include "core/base/hash_map.h"

struct stack_table {
    const struct channel *channel;
    struct address_space *space;
    struct outbox *outbox; /* gets each new definition */
    bool has_python;
    struct python python;
    uint64_t python_eval; /* the address of PYTHON_EVAL_FUNCTION */
    struct hash_map frame_ids, stack_ids, python_indexes;
    struct hash_map recent_stamps; /* of the code objects that were read in this round */
    LIST(struct named_frame) python_frames;
    int64_t frame_count, stack_count;
};

struct raw_stack {
    struct native_frame native[MAX_STACK_DEPTH];
    struct python_frame python[MOST_PYTHON_FRAMES];
    size_t native_count, python_count;
    int64_t open_call; /* as in struct chunk */
    bool is_blocked;
};

struct known_stack {
    int64_t id; /* 0 if there is none */
    bool in_opencl;
};

/* Whether the process has an interpreter that `python` can read. */
bool stack_table_finds_python(struct stack_table *table);

/* What was read of Python's code objects is trusted until the next call of this. */
void stack_table_begin_round(struct stack_table *table);

struct known_stack stack_table_add(struct stack_table *table, const struct raw_stack *raw);

void stack_table_free(struct stack_table *table);
