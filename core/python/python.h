/*
 * Reads the stacks of CPython 3.9 to 3.14 from its memory, in this process or another. It runs no Python code.
 *
 * Any thread, and signal handlers: nothing here allocates or locks. If the thread that is being read runs meanwhile,
 * then its stack may be cut short or a frame be wrong, but every loop and every read is bounded.
 */
#pragma once

#include "core/base/base.h"

/* Every stack on which Python code runs has native frames of this function. */
#define PYTHON_EVAL_FUNCTION "_PyEval_EvalFrameDefault"

struct python_memory {
    /* False if not all of it could be read. NULL reads this process directly, which only a thread's own stack allows.
     */
    bool (*read)(void *context, void *out, uint64_t address, size_t bytes);
    void *context;
};

struct python {
    struct python_memory memory;
    const struct python_layout *layout;
    uint64_t runtime, code_type; /* the addresses of _PyRuntime and PyCode_Type */
};

enum python_support {
    PYTHON_ABSENT,
    PYTHON_UNSUPPORTED, /* another version, or a build with other layouts, such as the free-threaded one */
    PYTHON_SUPPORTED,
};

/*
 * Looks for the interpreter. It is the program or libpython, whichever exports _PyRuntime, and may be loaded late.
 * `symbol` is given the memory's context, and returns the address of a dynamic symbol in the process, or 0.
 */
enum python_support python_open(struct python *python, struct python_memory memory,
                                uint64_t (*symbol)(void *context, const char *name));

/*
 * The address of the PyThreadState of the thread that gettid() calls `thread_id`, or 0 if it runs no Python code now.
 * It reads every thread's, which may be unmapped at any moment, so it is only for another process. The address stays
 * good while python_is_thread() says so.
 */
uint64_t python_find_thread(const struct python *python, int thread_id);
bool python_is_thread(const struct python *python, uint64_t state, int thread_id);

struct python_frame {
    uint64_t code;       /* the address of its code object */
    int32_t instruction; /* the offset in bytes of the one that is running, or negative before the first */
    /*
     * Whether native code called it. Each native frame of PYTHON_EVAL_FUNCTION stands for the Python frames up to and
     * including the next entry, with both stacks read from the innermost frame on.
     */
    bool is_entry;
};

/*
 * A cursor stands for a frame and its callers, and is 0 past the end. This one is at a thread's innermost frame. The
 * link is all that is read from the thread's state.
 */
uint64_t python_thread_link(const struct python *python, uint64_t state);
uint64_t python_first_cursor(const struct python *python, uint64_t link);

/* Lists the frames, innermost first. Returns how many it wrote. */
int python_read_stack(const struct python *python, uint64_t cursor, struct python_frame *frames, int most);

/* The same in steps, but with no `is_entry`. False past the end. */
bool python_step(const struct python *python, uint64_t *cursor, struct python_frame *frame);

/* The two functions of the interpreter's that tell a thread its own state. Each only reads a variable. */
struct python_own_thread {
    void *(*state)(void);
    int (*is_finalizing)(void);
};

/* For this process. False if one is missing. */
bool python_find_own_thread(struct python_own_thread *own, uint64_t (*symbol)(void *context, const char *name),
                            void *context);

/*
 * The calling thread's first cursor. When Python shuts down, it frees the states of daemon threads that still run,
 * though not their frames. Like the interpreter itself, we therefore leave a state alone once that has begun, and trust
 * only what was read before.
 */
ALWAYS_INLINE uint64_t python_own_cursor(const struct python *python, const struct python_own_thread *own)
{
    void *state = own->state();
    if (!state || own->is_finalizing())
        return 0;
    uint64_t link = python_thread_link(python, (uintptr_t)state);
    atomic_thread_fence(memory_order_acquire);
    return own->is_finalizing() ? 0 : python_first_cursor(python, link);
}

/*
 * A code object may be freed, and another take its address. Two at one address are the same if this gives the same for
 * both, so with the address and the instruction it is a key for caching python_describe(). 0 if it cannot be read.
 */
uint64_t python_code_stamp(const struct python *python, uint64_t code);

/* The address of the pointer to the function that frees code objects, for a caller that wants to see them go. */
uint64_t python_code_destructor(const struct python *python);

/* The texts are UTF-8, and keep their end if they are too long. A file name has the bytes that it has on disk. */
struct python_place {
    char file[512], function[128];
    int line;       /* 0 if the instruction has none */
    int first_line; /* of the function */
};

/* False if the frame's code object has been freed since the frame ran. Only a callback may be given such a frame. */
bool python_describe(const struct python *python, const struct python_frame *frame, struct python_place *place);
