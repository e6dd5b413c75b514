#include "cli/common/symbols.h"

#include "cli/common/cli.h"
#include "cli/common/source_lines.h"
#include "core/base/text.h"
#include "core/profile/site.h"

#include <fcntl.h>

enum { SHOWN_PLACES = 2, MOST_ADDED_PLACES = 2, MAX_PLACES = 32 };

struct binary {
    const char *path, *build_id;
    struct source_file file;
};
typedef LIST(struct binary) binary_list;

/* A frame, or a function that was inlined into it. */
struct source_place {
    const struct frame *frame;
    char *function;
    const char *file;
    int line;
};

struct stack {
    struct source_place places[MAX_PLACES];
    size_t count;
};

static bool has_build_id(Dwfl_Module *module, const char *wanted)
{
    const unsigned char *bits;
    GElf_Addr address;
    char text[41] = "";
    for (int i = 0, length = dwfl_module_build_id(module, &bits, &address); i < length && i < 20; i++)
        sprintf(text + 2 * (size_t)i, "%02x", bits[i]);
    return !text_compare(text, wanted);
}

/* NULL if the file cannot be used. The result lasts until the next call. */
static struct source_file *open_binary(binary_list *binaries, const struct frame *frame)
{
    if (!frame->module)
        return NULL;
    list_each(binary, binaries)
        if (!text_compare(binary->path, frame->module) && !text_compare(binary->build_id, frame->build_id))
            return binary->file.module ? &binary->file : NULL;
    struct source_file file = source_open(frame->module, source_open_file(AT_FDCWD, frame->module));
    if (file.module && !has_build_id(file.module, frame->build_id))
        source_close(&file);
    struct binary *binary = needed(list_add(binaries, {frame->module, frame->build_id, file}));
    return file.module ? &binary->file : NULL;
}

static void push(struct stack *stack, const struct frame *frame, const char *symbol, const char *file, int line)
{
    if (stack->count < MAX_PLACES)
        stack->places[stack->count++] = (struct source_place){frame, source_function_name(symbol), file, line};
}

/* Pushes the functions inlined at a frame's call, and then the frame's own. */
static void look_up(struct stack *stack, struct frame *frame, struct source_file *file)
{
    /* A return address is just past the call. */
    Dwarf_Addr address = (Dwarf_Addr)frame->offset - 1;
    struct source_lines found;
    source_lines_at(file, address, &found);
    struct source_line *own = &found.lines[found.count - 1];
    own->symbol = source_symbol_at(file, address);
    for (const struct source_line *line = found.lines; line <= own; line++)
        push(stack, frame, line->symbol, line->file, line->line);
    free(frame->function);
    free(frame->file);
    frame->function = source_function_name(own->symbol);
    frame->file = text_copy(own->file);
    frame->line = own->file ? own->line : UNMEASURED;
}

static bool is_wrapper(const struct source_place *place)
{
    return source_is_wrapper(place->function, place->file, place->frame->module);
}

static char *describe(const struct source_place *place)
{
    struct frame frame = *place->frame;
    frame.function = place->function;
    frame.file = (char *)place->file;
    frame.line = place->line;
    return frame_describe(&frame);
}

/* A site, how the places of its stack read but for wrappers, and a bit for each of them in two sets. */
struct located {
    struct site *site;
    text_list places;
    uint32_t shown, may_be_added;
};

static bool is_own_extension(const struct source_place *place)
{
    return place->frame->module && place->file && source_module_is_own(place->frame->module);
}

/* The user's Python line, after the place in an extension of their own if the call came from one. */
static void locate_in_python(struct located *located, const struct stack *stack, const struct frame *python)
{
    for (size_t i = 0; i < stack->count && !located->places.count; i++)
        if (!is_wrapper(&stack->places[i]) && is_own_extension(&stack->places[i]))
            needed(list_add(&located->places, needed(describe(&stack->places[i]))));
    needed(list_add(&located->places, needed(frame_describe(python))));
    located->shown = (UINT32_C(1) << located->places.count) - 1;
}

/* The first place past the wrappers, and its caller, since that place may be a helper of the program's own. */
static void locate(struct located *located, const struct stack *stack, binary_list *binaries)
{
    bool any_source = false;
    for (size_t i = 0; i < stack->count; i++)
        any_source |= stack->places[i].file && !is_wrapper(&stack->places[i]);
    for (const struct source_place *place = stack->places; place < stack->places + stack->count; place++) {
        if (is_wrapper(place))
            continue;
        uint32_t bit = UINT32_C(1) << located->places.count;
        needed(list_add(&located->places, needed(describe(place))));
        if ((any_source ? place->file : place->function) && __builtin_popcount(located->shown) < SHOWN_PLACES)
            located->shown |= bit;
        if (open_binary(binaries, place->frame))
            located->may_be_added |= bit;
    }
}

/* With nothing to show, the site keeps the location that it came with. */
static void write_location(const struct located *located)
{
    char *location = NULL;
    const char *last = NULL;
    for (size_t i = 0; i < located->places.count; i++) {
        const char *place = located->places.items[i];
        if (!(located->shown >> i & 1) || !text_compare(place, last))
            continue;
        location = needed(last ? text_append(location, " < %s", place) : strdup(place));
        last = place;
    }
    if (location) {
        free(located->site->location);
        located->site->location = text_copy(location);
    }
    free(location);
}

static int compare_locations(const void *first, const void *second)
{
    return text_compare(((const struct located *)first)->site->location,
                        ((const struct located *)second)->site->location);
}

static const char *place_at(const struct located *located, size_t depth)
{
    return located->may_be_added >> depth & 1 ? located->places.items[depth] : NULL;
}

/*
 * In a stripped library the first frame with a name may be far from the call, and the same for many calls. Each site
 * of such a group gains the nearest place in which the group differs. Returns whether any did.
 */
static bool tell_apart(struct located *group, size_t count)
{
    bool gained = false;
    for (size_t depth = 0; count > 1 && depth < MAX_PLACES && !gained; depth++) {
        bool differs = false;
        for (size_t i = 1; i < count; i++)
            differs |= text_compare(place_at(&group[i], depth), place_at(group, depth)) != 0;
        for (struct located *located = group; differs && located < group + count; located++) {
            if (!place_at(located, depth) || located->shown >> depth & 1)
                continue;
            located->shown = (located->shown ? located->shown : 1) | UINT32_C(1) << depth;
            write_location(located);
            gained = true;
        }
    }
    return gained;
}

/* What one place has told apart may still be alike in smaller groups. */
static void tell_all_apart(struct located *all, size_t count)
{
    bool gained = true;
    for (int pass = 0; gained && pass < MOST_ADDED_PLACES; pass++) {
        gained = false;
        qsort(all, count, sizeof *all, compare_locations);
        for (size_t first = 0, end = 0; first < count; first = end) {
            while (end < count && !compare_locations(&all[first], &all[end]))
                end++;
            gained |= tell_apart(all + first, end - first);
        }
    }
}

void symbolize(struct profile *profile)
{
    source_stay_offline();
    binary_list binaries = {0};
    struct located *all = needed(calloc(profile->sites.count + 1, sizeof *all));
    list_each(site, &profile->sites) {
        struct stack stack = {0};
        list_each(frame, &site->frames) {
            struct source_file *file = open_binary(&binaries, frame);
            if (file)
                look_up(&stack, frame, file);
            else
                push(&stack, frame, frame->function, frame->file, (int)frame->line);
        }
        struct located *located = &all[site - profile->sites.items];
        located->site = site;
        const struct frame *python = site_python_frame(site);
        if (python)
            locate_in_python(located, &stack, python);
        else
            locate(located, &stack, &binaries);
        write_location(located);
        for (size_t i = 0; i < stack.count; i++)
            free(stack.places[i].function);
    }
    tell_all_apart(all, profile->sites.count);
    for (size_t i = 0; i < profile->sites.count; i++)
        text_list_free(&all[i].places);
    free(all);
    list_each(binary, &binaries)
        source_close(&binary->file);
    list_free(&binaries);
    list_each(kernel, &profile->kernels)
        if (!kernel->demangled_name)
            kernel->demangled_name = text_demangle(kernel->name);
}
