#include "preload/record/python_sites.h"

#include "core/base/hash.h"
#include "core/base/list.h"
#include "core/python/origin.h"
#include "core/python/python.h"
#include "preload/linker/libraries.h"
#include "preload/os/notice.h"
#include "preload/os/preserve.h"
#include "preload/record/handles.h"
#include "preload/record/modules.h"
#include "preload/record/own_time.h"
#include "preload/record/site_table.h"

enum {
    MOST_FRAMES = 256, /* that are searched for the user's own */
    NATIVE_FRAMES = 3,
    FREE_COUNTERS = 2048,
    /* The cache keeps a 16-bit value in the same word as its key, so that neither needs a lock. */
    VALUE_MASK = 0xffff,
    CACHE_WAYS = 4,
    CACHE_ROWS = 4096,
    /* The value for a frame is the id of its line, with this bit if python_file_is_own(). */
    OWN_LINE = 0x8000,
    MOST_LINES = OWN_LINE - 1,
};

typedef void free_fn(void *object);

_Atomic bool python_is_found;

/* Set before python_is_found, and never again. */
static struct interpreter {
    struct library library;
    struct python python;
    struct python_own_thread own_thread;
    free_fn *_Atomic *code_destructor; /* in the type of code objects */
} interpreter;

/* The destructor that ours took the place of. */
static free_fn *free_code;

/* How often a code object was freed, by a hash of its address. */
static _Atomic uint32_t code_frees[FREE_COUNTERS];

/* Maps a running frame to its line, and a native site with a list of lines to a site. Anything may be evicted. */
static _Atomic uint64_t cache[CACHE_ROWS][CACHE_WAYS];

/* One line of one function, which all code objects that have it share. Under the tables' lock. */
struct line {
    char *file, *function;
    int number;
};
static LIST(struct line) lines;
static struct handles line_ids = HANDLES_OF(struct numbered);

struct search {
    struct library program, python;
};

static bool visit_for_python(const struct library *library, void *state)
{
    struct search *search = state;
    if (!search->program.segments)
        search->program = *library;
    search->python = *library;
    return library_function(library, "Py_GetVersion");
}

/* A program that uses a variable of libpython may hold the only live copy of it. */
static uint64_t find_symbol(void *context, const char *name)
{
    const struct search *search = context;
    void *address = library_function(&search->program, name);
    return (uintptr_t)(address ? address : library_function(&search->python, name));
}

static enum python_support open_interpreter(struct interpreter *found)
{
    struct search search = {0};
    if (!libraries_visit(visit_for_python, &search))
        return PYTHON_ABSENT;
    /* Another thread may be loading or closing it, so only what is there once it is pinned counts. */
    const void *pinned = search.python.dynamic;
    if (*search.python.path)
        pin_library(pinned);
    if (!libraries_visit(visit_for_python, &search) || search.python.dynamic != pinned)
        return PYTHON_ABSENT;
    enum python_support support = python_open(&found->python, (struct python_memory){NULL, &search}, find_symbol);
    found->python.memory.context = NULL;
    found->library = search.python;
    return support == PYTHON_SUPPORTED && python_find_own_thread(&found->own_thread, find_symbol, &search)
               ? PYTHON_SUPPORTED
               : PYTHON_UNSUPPORTED;
}

ALWAYS_INLINE _Atomic uint32_t *frees_at(uint64_t code)
{
    return &code_frees[code / 16 % FREE_COUNTERS];
}

static void count_and_free_code(void *code)
{
    atomic_fetch_add_explicit(frees_at((uintptr_t)code), 1, memory_order_relaxed);
    free_code(code);
}

/*
 * A new code object may take the address of a freed one, which must not be mistaken for it. Hashing each one's names
 * and lines at every call would make a pyopencl launch 11% slower on 3.11, so we count frees, unless some other tool
 * has replaced our destructor.
 */
static void watch_code_frees(void)
{
    interpreter.code_destructor = (void *)(uintptr_t)python_code_destructor(&interpreter.python);
    /* A process that was forked just after this finds ours in place already. */
    if (!free_code)
        free_code = load_relaxed(interpreter.code_destructor);
    store_release(interpreter.code_destructor, count_and_free_code);
}

__attribute__((cold, noinline)) static uint64_t hash_by_contents(struct python_frame frame)
{
    return hash_word(hash_word(python_code_stamp(&interpreter.python, frame.code), frame.code),
                     (uint64_t)frame.instruction);
}

ALWAYS_INLINE uint64_t hash_by_frees(struct python_frame frame)
{
    return hash_word(hash_word(0, frame.code),
                     (uint64_t)load_relaxed(frees_at(frame.code)) << 32 | (uint32_t)frame.instruction);
}

void python_sites_notice_loads(unsigned long long loads)
{
    static _Atomic unsigned long long loads_seen;
    static _Atomic bool gave_up;
    if (python_is_found || gave_up || loads == loads_seen)
        return;
    struct interpreter found;
    enum python_support support = open_interpreter(&found);
    if (support == PYTHON_UNSUPPORTED && !atomic_exchange(&gave_up, true))
        notice("call sites will not show Python's lines: that needs CPython 3.9 to 3.14, built with the GIL");
    LOCK_TABLES;
    if (support == PYTHON_SUPPORTED && !python_is_found) {
        interpreter = found;
        watch_code_frees();
        python_is_found = true;
    }
    loads_seen = loads;
}

bool python_holds(const void *address)
{
    return python_is_found && library_holds(&interpreter.library, address);
}

/* The value that was stored for a hash, or -1. */
ALWAYS_INLINE int cache_find(uint64_t hash)
{
    for (int way = 0; way < CACHE_WAYS; way++) {
        uint64_t entry = load_acquire(&cache[hash % CACHE_ROWS][way]);
        if (likely((entry ^ hash) <= VALUE_MASK))
            return (int)(entry & VALUE_MASK);
    }
    return -1;
}

/* Under the tables' lock. The oldest entry of the row makes room. */
static int cache_store(uint64_t hash, int value)
{
    _Atomic uint64_t *row = cache[hash % CACHE_ROWS];
    for (int way = CACHE_WAYS - 1; way > 0; way--)
        store_release(&row[way], load_relaxed(&row[way - 1]));
    store_release(&row[0], (hash & ~(uint64_t)VALUE_MASK) | (uint64_t)value);
    return value;
}

/* 0 if there is no room. */
static int define_line(const struct python_place *place)
{
    const void *key = hash_key(hash_word(hash_text(hash_text(0, place->file), place->function), (uint64_t)place->line));
    const struct numbered *known = handles_find(&line_ids, key);
    if (known)
        return known->id;
    struct line line = {strdup(place->file), strdup(place->function), (int)max64(place->line, 0)};
    if (lines.count == MOST_LINES || !line.file || !line.function || !list_add(&lines, line)) {
        count_loss(LOSS_POOLED);
        free(line.file);
        free(line.function);
        return 0;
    }
    handles_add_id(&line_ids, key, (int32_t)lines.count);
    return (int)lines.count;
}

__attribute__((cold, noinline)) static int learn_line(struct python_frame frame, uint64_t hash)
{
    KEEP_ERRNO;
    OWN_TIME;
    struct python_place place;
    bool described = python_describe(&interpreter.python, &frame, &place);
    LOCK_TABLES;
    int id = described ? define_line(&place) : 0;
    return cache_store(hash, id && python_file_is_own(place.file) ? id | OWN_LINE : id);
}

static const struct line *line_of(uint16_t value)
{
    return &lines.items[(value & ~OWN_LINE) - 1];
}

/* False if the function cannot be recorded. */
static bool add_frame(struct site_fact *site, int *count, const struct line *line, bool is_own)
{
    int32_t module = module_define_python(line->file, line->function);
    if (!module)
        return false;
    site->own_frames |= (int64_t)is_own << *count;
    site->frames[(*count)++] = (int64_t)module << FRAME_BITS | line->number;
    return true;
}

/*
 * A site has its native frames, then Python's up to the user's own, and then that one's caller if it is the user's
 * too. If they are too many, it does without the libraries' inner frames, but for the very first.
 */
static int32_t define_site(int32_t native_site, const uint16_t *values, int depth)
{
    const char *files[MOST_FRAMES];
    bool own[MOST_FRAMES];
    for (int i = 0; i < depth; i++)
        files[i] = line_of(values[i])->file;
    python_mark_own(files, own, (size_t)depth);
    int end = 0;
    while (end < depth && !(end && own[end - 1]))
        end++;
    if (end > SITE_FRAMES - NATIVE_FRAMES && !own[end - 1])
        end = SITE_FRAMES - NATIVE_FRAMES;
    if (end < depth && own[end])
        end++;

    struct site_fact site = {0};
    const int64_t *native = site_table_frames(native_site);
    int count = 0;
    for (; native && count < NATIVE_FRAMES && native[count]; count++)
        site.frames[count] = native[count];
    for (int i = 0; i < end; i++)
        if ((!i || end - i <= SITE_FRAMES - count) && !add_frame(&site, &count, line_of(values[i]), own[i]))
            return 0;
    return site_table_define(&site);
}

__attribute__((cold, noinline)) static int learn_site(int32_t native_site, const uint16_t *values, int depth,
                                                      uint64_t hash)
{
    OWN_TIME;
    LOCK_TABLES;
    int32_t site = define_site(native_site, values, depth);
    return cache_store(hash, site ? site : native_site);
}

__attribute__((flatten)) int32_t python_site(int32_t native_site)
{
    /* In this copy the compiler sees that memory is read directly. */
    const struct python *python =
        &(struct python){.layout = interpreter.python.layout, .code_type = interpreter.python.code_type};
    uint64_t cursor = python_own_cursor(python, &interpreter.own_thread),
             site_hash = hash_word(0, (uint64_t)native_site);
    bool frees_are_counted = load_relaxed(interpreter.code_destructor) == count_and_free_code;
    uint16_t values[MOST_FRAMES];
    int depth = 0, end = MOST_FRAMES;
    for (struct python_frame frame; depth < end && python_step(python, &cursor, &frame); depth++) {
        uint64_t hash = likely(frees_are_counted) ? hash_by_frees(frame) : hash_by_contents(frame);
        int value = cache_find(hash);
        if (unlikely(value < 0))
            value = learn_line(frame, hash);
        if (unlikely(!value))
            return native_site;
        values[depth] = (uint16_t)value;
        site_hash = hash_word(site_hash, (uint64_t)value);
        if (value & OWN_LINE)
            end = (int)min64(end, depth + 2);
    }
    if (!depth)
        return native_site;
    int site = cache_find(site_hash);
    return likely(site >= 0) ? site : learn_site(native_site, values, depth, site_hash);
}

/* The interpreter stays, but the ids were those of the parent's capture. */
AFTER_FORK(reset_python_sites)
{
    if (python_is_found)
        memset(cache, 0, sizeof cache);
    memset(&lines, 0, sizeof lines);
}
