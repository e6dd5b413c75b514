#include "cli/sampler/stack_table.h"

#include "cli/sampler/surely.h"
#include "core/base/hash.h"
#include "core/base/text.h"
#include "core/format/file_layout.h"
#include "core/python/origin.h"

/* In a crowded table, new frames lose their line, and new stacks all but their innermost frames. */
enum { CROWDED_FRAMES = MAX_HOST_FRAMES / 4 * 3, CROWDED_STACKS = MAX_HOST_STACKS / 4 * 3, CROWDED_DEPTH = 4 };

/* A program that makes code as it runs could add to the cache of Python's frames for ever. */
enum { MOST_CACHED_PYTHON_FRAMES = 65536, LONGEST_PATH = 700 };

/* The ids of a stack's frames, innermost first. */
struct shown_stack {
    int64_t frames[MAX_STACK_DEPTH];
    size_t count;
};

static uint64_t python_symbol(const struct channel *channel, const char *name)
{
    for (const struct python_symbol *symbol = channel->python_symbols;
         symbol < channel->python_symbols + MOST_PYTHON_SYMBOLS; symbol++)
        if (!strncmp(symbol->name, name, sizeof symbol->name))
            return symbol->address;
    return 0;
}

static uint64_t find_python_symbol(void *table, const char *name)
{
    return python_symbol(((struct stack_table *)table)->channel, name);
}

static bool read_for_python(void *table, void *out, uint64_t address, size_t bytes)
{
    return address_space_read(((struct stack_table *)table)->space, out, address, bytes);
}

bool stack_table_finds_python(struct stack_table *table)
{
    if (table->channel->has_python && !table->python_eval) {
        table->python_eval = python_symbol(table->channel, PYTHON_EVAL_FUNCTION);
        table->has_python = python_open(&table->python, (struct python_memory){read_for_python, table},
                                        find_python_symbol) == PYTHON_SUPPORTED;
    }
    return table->has_python;
}

static const char *end_of_path(const char *path)
{
    return path && strlen(path) > LONGEST_PATH ? path + strlen(path) - LONGEST_PATH : path;
}

static int64_t *frame_slot(struct stack_table *table, const struct named_frame *named, int64_t line, bool is_library)
{
    return surely(hash_map_at(&table->frame_ids, hash_word(hash_word(named->hash, (uint64_t)line), is_library)));
}

/* 0 if the table is full. */
static int64_t frame_id(struct stack_table *table, const struct named_frame *named, bool is_library)
{
    const struct host_frame *frame = &named->frame;
    int64_t line = frame->line, *id = frame_slot(table, named, line, is_library);
    if (*id < 0 && table->frame_count >= CROWDED_FRAMES)
        id = frame_slot(table, named, line = 0, is_library);
    if (*id < 0 && table->frame_count < MAX_HOST_FRAMES) {
        *id = ++table->frame_count;
        outbox_add(table->outbox, (struct fact){FACT_HOST_FRAME,
                                                .host_frame = {*id, line, frame->is_python, is_library, frame->function,
                                                               end_of_path(frame->file), end_of_path(frame->module)}});
    }
    return max64(*id, 0);
}

static void show(struct stack_table *table, struct shown_stack *shown, const struct named_frame *named, bool is_library)
{
    int64_t id = shown->count < MAX_STACK_DEPTH ? frame_id(table, named, is_library) : 0;
    if (id)
        shown->frames[shown->count++] = id;
}

static void show_name(struct stack_table *table, struct shown_stack *shown, const char *name)
{
    struct named_frame named = frame_with_hash((struct host_frame){.function = (char *)name});
    show(table, shown, &named, true);
}

static void show_native(struct stack_table *table, struct shown_stack *shown, struct code_point *point)
{
    if (!point) {
        /* One such frame is as good as another. */
        size_t before = shown->count;
        show_name(table, shown, "(generated code)");
        shown->count -= before && shown->count > before && shown->frames[before] == shown->frames[before - 1];
        return;
    }
    code_point_name(point);
    list_each(named, &point->frames)
        show(table, shown, named, named->frame.is_library);
}

static void forget_python_frames(struct stack_table *table)
{
    list_each(named, &table->python_frames)
        fields_free(&host_frame_layout, &named->frame);
    list_free(&table->python_frames);
    hash_map_free(&table->python_indexes);
}

/* It takes several reads, and threads and recursive calls have most of their code in common. */
static uint64_t recent_stamp(struct stack_table *table, uint64_t code)
{
    int64_t *known = surely(hash_map_at(&table->recent_stamps, hash_word(0, code)));
    if (*known == -1)
        *known = (int64_t)python_code_stamp(&table->python, code);
    return (uint64_t)*known;
}

void stack_table_begin_round(struct stack_table *table)
{
    hash_map_free(&table->recent_stamps);
}

/* An index into `python_frames`, or -1 if the frame's code is gone. */
static int64_t describe_python(struct stack_table *table, const struct python_frame *frame)
{
    uint64_t stamp = recent_stamp(table, frame->code);
    if (!stamp)
        return -1;
    uint64_t key = hash_word(hash_word(hash_word(0, stamp), frame->code), (uint64_t)frame->instruction);
    int64_t *index = surely(hash_map_at(&table->python_indexes, key));
    struct python_place place;
    if (*index < 0 && python_describe(&table->python, frame, &place)) {
        *index = (int64_t)table->python_frames.count;
        surely(list_add(&table->python_frames,
                        frame_with_hash((struct host_frame){.function = surely(text_copy(place.function)),
                                                            .file = surely(text_copy(place.file)),
                                                            .line = place.line ? place.line : place.first_line,
                                                            .is_python = true})));
    }
    return *index;
}

/* A stack's Python frames, as they are handed out among the native ones. */
struct python_stack {
    int64_t indexes[MOST_PYTHON_FRAMES];
    bool is_own[MOST_PYTHON_FRAMES], is_entry[MOST_PYTHON_FRAMES];
    size_t count, next;
};

static void describe_python_stack(struct stack_table *table, const struct raw_stack *raw, struct python_stack *python)
{
    python->count = python->next = 0;
    if (!raw->python_count || !stack_table_finds_python(table))
        return;
    if (table->python_indexes.count > MOST_CACHED_PYTHON_FRAMES)
        forget_python_frames(table);
    const char *files[MOST_PYTHON_FRAMES];
    for (const struct python_frame *frame = raw->python; frame < raw->python + raw->python_count; frame++) {
        int64_t index = describe_python(table, frame);
        if (index < 0)
            continue;
        files[python->count] = table->python_frames.items[index].frame.file;
        python->is_entry[python->count] = frame->is_entry;
        python->indexes[python->count++] = index;
    }
    python_mark_own(files, python->is_own, python->count);
}

/* Those that one native frame of the interpreter's loop stands for. */
static void show_python(struct stack_table *table, struct shown_stack *shown, struct python_stack *python)
{
    while (python->next < python->count) {
        size_t i = python->next++;
        show(table, shown, &table->python_frames.items[python->indexes[i]], !python->is_own[i]);
        if (python->is_entry[i])
            return;
    }
}

static bool is_in_function(const struct native_frame *frame, uint64_t function)
{
    return frame->point && frame->address - frame->point->address + frame->point->function_start == function;
}

static bool is_unseen(const struct channel *channel, const struct native_frame *frame)
{
    return frame->address >= channel->unseen_start && frame->address < channel->unseen_end;
}

static bool is_clprofs(const struct channel *channel, const struct native_frame *frame)
{
    return frame->address >= channel->library_start && frame->address < channel->library_end &&
           !is_unseen(channel, frame);
}

static bool only_starts_the_rest(const struct channel *channel, const struct native_frame *frame)
{
    return frame->point &&
           (frame->point->rule.is_outermost || code_file_is_glibc(frame->point->file) || is_unseen(channel, frame));
}

/* Returns the first native frame that lies outside OpenCL. */
static size_t show_opencl_call(struct stack_table *table, struct shown_stack *shown, const struct raw_stack *raw)
{
    size_t outside = raw->native_count;
    while (outside && !is_clprofs(table->channel, &raw->native[outside - 1]))
        outside--;
    const char *call = api_name((raw->open_call & ((1 << OPEN_CALL_BITS) - 1)) - 1);
    /* The first call spends long in the loader before it reaches our wrapper. */
    struct code_point *in_loader = NULL;
    for (size_t i = 0; !call && i < outside; i++)
        if (raw->native[i].point && code_file_is_loader(raw->native[i].point->file))
            in_loader = raw->native[i].point;
    if (in_loader)
        show_native(table, shown, in_loader);
    else if (call || outside)
        show_name(table, shown, call ? call : "(clprof)");
    return outside;
}

static int64_t stack_id(struct stack_table *table, const struct shown_stack *shown, size_t depth, bool is_blocked,
                        int64_t most)
{
    int64_t caller = 0;
    for (size_t i = depth; i-- > 0;) {
        uint64_t key = hash_word(hash_word(0, (uint64_t)caller), (uint64_t)shown->frames[i] * 2 + (is_blocked && !i));
        int64_t *id = table->stack_count < most ? surely(hash_map_at(&table->stack_ids, key))
                                                : hash_map_find(&table->stack_ids, key);
        if (!id)
            return 0;
        if (*id < 0) {
            *id = ++table->stack_count;
            outbox_add(table->outbox,
                       (struct fact){FACT_HOST_STACK, .host_stack = {*id, caller, shown->frames[i], is_blocked && !i}});
        }
        caller = *id;
    }
    return caller;
}

static int64_t number_stack(struct stack_table *table, struct shown_stack *shown, bool is_blocked)
{
    /* The last two numbers are kept for what fits nowhere else. */
    int64_t id = stack_id(table, shown, shown->count, is_blocked, CROWDED_STACKS);
    if (!id)
        id = stack_id(table, shown, (size_t)min64((int64_t)shown->count, CROWDED_DEPTH), is_blocked,
                      MAX_HOST_STACKS - 2);
    if (id)
        return id;
    shown->count = 0;
    show_name(table, shown, "(other stacks)");
    return stack_id(table, shown, shown->count, is_blocked, MAX_HOST_STACKS);
}

struct known_stack stack_table_add(struct stack_table *table, const struct raw_stack *raw)
{
    struct shown_stack shown;
    struct python_stack python;
    shown.count = 0;
    describe_python_stack(table, raw, &python);
    const struct code_point *eval = python.count ? address_space_point(table->space, table->python_eval) : NULL;
    size_t first = show_opencl_call(table, &shown, raw), end = raw->native_count;
    bool in_opencl = first || raw->open_call;
    while (end > first && only_starts_the_rest(table->channel, &raw->native[end - 1]))
        end--;
    if (!end && !shown.count && !python.count)
        end = raw->native_count;
    for (const struct native_frame *frame = raw->native + first; frame < raw->native + end; frame++) {
        if (is_unseen(table->channel, frame))
            continue;
        if (!eval || !frame->point || frame->point->file != eval->file)
            show_native(table, &shown, frame->point);
        else if (is_in_function(frame, table->python_eval))
            show_python(table, &shown, &python);
    }
    /* The native stack may be cut short, and a compiler may have moved a part of the loop out of its function. */
    while (python.next < python.count)
        show_python(table, &shown, &python);
    if (!shown.count)
        show_name(table, &shown, "(not known)");
    return (struct known_stack){number_stack(table, &shown, raw->is_blocked), in_opencl};
}

void stack_table_free(struct stack_table *table)
{
    forget_python_frames(table);
    hash_map_free(&table->recent_stamps);
    hash_map_free(&table->frame_ids);
    hash_map_free(&table->stack_ids);
}
