/* Finds the interpreter, its threads and their frames. python.h declares its functions. */
#include "core/python/layout.h"

/* Lists that change while we read them may seem to have no end. */
enum { MOST_THREADS = 4096, MOST_HIDDEN_FRAMES = 8 };

/* Where glibc keeps the kernel's id in what a pthread_t points to. A wrong guess only finds no thread. */
#ifdef __aarch64__
enum { PTHREAD_TID = 0xd0 };
#else
enum { PTHREAD_TID = 0x2d0 };
#endif

static const struct python_layout layouts[] = {
#define LAYOUT(...) {__VA_ARGS__},
#include "core/python/layouts.def"
#undef LAYOUT
};

/* 0 for a version that is not Python 3, is too old to tell, or is an alpha or beta, whose layouts are not settled. */
static int minor_version(const struct python *python, uint64_t (*symbol)(void *context, const char *name))
{
    enum { RELEASE_CANDIDATE = 0xc };
    void *context = python->memory.context;
    uint64_t version = python_word(python, symbol(context, "Py_Version"), 0);
    if (version)
        return version >> 24 == 3 && (version >> 4 & 15) >= RELEASE_CANDIDATE ? (int)(version >> 16 & 255) : 0;
    /* Py_Version came with 3.11, and each of these functions with its version. */
    return symbol(context, "PyType_GetName")    ? 0
           : symbol(context, "PyIter_Send")     ? 10
           : symbol(context, "PyFrame_GetCode") ? 9
                                                : 0;
}

/* Free-threaded builds and those that trace references have larger objects. So has one with a patched code object. */
static bool has_usual_objects(const struct python *python)
{
    char name[sizeof "code"];
    uint64_t name_address = python_word(python, python->code_type, TYPE_NAME);
    return name_address && python_word(python, python->code_type, TYPE_BYTES) == (uint64_t)python->layout->code_bytes &&
           python_read(python, name, name_address, sizeof name) && !memcmp(name, "code", sizeof name);
}

enum python_support python_open(struct python *python, struct python_memory memory,
                                uint64_t (*symbol)(void *context, const char *name))
{
    *python = (struct python){.memory = memory, .runtime = symbol(memory.context, "_PyRuntime")};
    if (!python->runtime)
        return PYTHON_ABSENT;
    python->code_type = symbol(memory.context, "PyCode_Type");
    int minor = minor_version(python, symbol);
    for (size_t i = 0; i < LENGTH(layouts); i++)
        if (layouts[i].minor == minor)
            python->layout = &layouts[i];
    return python->layout && has_usual_objects(python) ? PYTHON_SUPPORTED : PYTHON_UNSUPPORTED;
}

bool python_is_thread(const struct python *python, uint64_t state, int thread_id)
{
    uint64_t id = python_word(python, state, python->layout->thread_id);
    return (int)(python->layout->minor >= 11 ? id : python_word(python, id, PTHREAD_TID)) == thread_id;
}

static int movable_offset(const struct python *python, int member)
{
    return python->layout->minor >= 13 ? (int)python_word(python, python->runtime, member) : member;
}

/* A thread has a state in each interpreter that it has entered, and lends its id to a thread that it is starting. */
uint64_t python_find_thread(const struct python *python, int thread_id)
{
    const struct python_layout *layout = python->layout;
    int next = movable_offset(python, layout->interpreter_next);
    int threads = movable_offset(python, layout->interpreter_threads);
    uint64_t interpreter = python_word(python, python->runtime, movable_offset(python, layout->runtime_interpreters));
    for (int steps = 0; interpreter && steps++ < MOST_THREADS; interpreter = python_word(python, interpreter, next)) {
        uint64_t state = python_word(python, interpreter, threads);
        for (; state && steps++ < MOST_THREADS; state = python_word(python, state, layout->thread_next))
            if (python_is_thread(python, state, thread_id) &&
                python_first_cursor(python, python_thread_link(python, state)))
                return state;
    }
    return 0;
}

bool python_find_own_thread(struct python_own_thread *own, uint64_t (*symbol)(void *context, const char *name),
                            void *context)
{
    uint64_t is_finalizing = symbol(context, "Py_IsFinalizing");
    own->state = (void *)(uintptr_t)symbol(context, "PyGILState_GetThisThreadState");
    own->is_finalizing = (void *)(uintptr_t)(is_finalizing ? is_finalizing : symbol(context, "_Py_IsFinalizing"));
    return own->state && own->is_finalizing;
}

uint64_t python_thread_link(const struct python *python, uint64_t state)
{
    return python_word(python, state, python->layout->thread_frame);
}

uint64_t python_first_cursor(const struct python *python, uint64_t link)
{
    bool is_cframe = python->layout->minor == 11 || python->layout->minor == 12;
    return is_cframe ? python_word(python, link, python->layout->cframe_frame) : link;
}

enum frame_kind { FRAME_UNREADABLE, FRAME_OF_CODE, FRAME_ENTRY_MARK, FRAME_HIDDEN };

ALWAYS_INLINE uint64_t word_at(const char *bytes, int offset)
{
    uint64_t word;
    memcpy(&word, bytes + offset, sizeof word);
    return word;
}

/* One read fetches a whole frame, since each may be a system call. */
ALWAYS_INLINE enum frame_kind read_frame(const struct python *python, uint64_t *cursor, struct python_frame *frame)
{
    enum { MOST_FRAME_BYTES = 112, REFERENCE_TAGS = 3 };
    const struct python_layout *layout = python->layout;
    char copy[MOST_FRAME_BYTES];
    const char *bytes = python->memory.read ? copy : (const char *)(uintptr_t)*cursor;
    size_t size = (size_t)max64(layout->frame_instruction + 8, layout->frame_entry + 1);
    if (!*cursor || (python->memory.read && !python_read(python, copy, *cursor, size)))
        return FRAME_UNREADABLE;
    *cursor = word_at(bytes, layout->frame_caller);
    if (layout->first_native_owner && bytes[layout->frame_entry] >= layout->first_native_owner)
        return FRAME_ENTRY_MARK;
    frame->code = word_at(bytes, layout->frame_code) & ~(uint64_t)REFERENCE_TAGS;
    if (python_word(python, frame->code, OBJECT_TYPE) != python->code_type)
        return FRAME_UNREADABLE;
    uint64_t instruction = word_at(bytes, layout->frame_instruction);
    frame->instruction = (int32_t)(layout->minor >= 11   ? instruction - frame->code - layout->code_bytes
                                   : layout->minor == 10 ? instruction * 2
                                                         : instruction);
    frame->is_entry = layout->minor < 11 || (layout->minor == 11 && bytes[layout->frame_entry]);
    /* From 3.13 a frame that never leaves its preamble lies beneath a call of __init__. Tracebacks hide it too. */
    if (layout->minor >= 13 &&
        frame->instruction / 2 < (int32_t)python_word(python, frame->code, layout->code_first_traceable))
        return FRAME_HIDDEN;
    return FRAME_OF_CODE;
}

bool python_step(const struct python *python, uint64_t *cursor, struct python_frame *frame)
{
    for (int hidden = 0; hidden < MOST_HIDDEN_FRAMES; hidden++) {
        enum frame_kind kind = read_frame(python, cursor, frame);
        if (kind == FRAME_OF_CODE || kind == FRAME_UNREADABLE)
            return kind == FRAME_OF_CODE;
    }
    return false;
}

int python_read_stack(const struct python *python, uint64_t cursor, struct python_frame *frames, int most)
{
    int count = 0;
    for (int hidden = 0; count < most && hidden < MOST_HIDDEN_FRAMES;) {
        enum frame_kind kind = read_frame(python, &cursor, &frames[count]);
        if (kind == FRAME_UNREADABLE)
            break;
        if (kind == FRAME_ENTRY_MARK && count)
            frames[count - 1].is_entry = true;
        count += kind == FRAME_OF_CODE;
        hidden = kind == FRAME_OF_CODE ? 0 : hidden + 1;
    }
    return count;
}
