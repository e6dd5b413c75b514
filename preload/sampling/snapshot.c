#include "preload/sampling/snapshot.h"

#include "core/format/file_layout.h"
#include "preload/linker/libraries.h"
#include "preload/linker/stack.h"
#include "preload/os/clock.h"

#include <dlfcn.h>
#include <sys/uio.h>
#include <unistd.h>

enum { CHECKED_PAGES = 16 };

static struct python interpreter;
static struct python_own_thread own_thread;

/* The pages that the kernel has vouched for during one snapshot. */
struct checked_pages {
    uintptr_t numbers[CHECKED_PAGES];
};

/* The signal may have come between two stores that link a frame, so any pointer may be garbage. */
static bool read_checked(void *context, void *out, uint64_t address, size_t bytes)
{
    struct checked_pages *pages = context;
    if (!bytes || address < STACK_PAGE_BYTES || address + bytes < address)
        return false;
    for (uintptr_t page = address / STACK_PAGE_BYTES; page <= (address + bytes - 1) / STACK_PAGE_BYTES; page++) {
        if (pages->numbers[page % CHECKED_PAGES] != page && !page_is_readable(page * STACK_PAGE_BYTES))
            return false;
        pages->numbers[page % CHECKED_PAGES] = page;
    }
    memcpy(out, (const void *)(uintptr_t)address, bytes);
    return true;
}

static int64_t find_open_call(const struct channel_thread *thread, struct checked_pages *pages)
{
    uint64_t chunk = 0;
    int64_t call = 0;
    if (read_checked(pages, &chunk, load_relaxed(&thread->chunk_ref), sizeof chunk))
        read_checked(pages, &call, chunk + offsetof(struct chunk, open_call), sizeof call);
    return call;
}

/* Another thread's state may be unmapped between a check and a read, so the interpreter's list of them is left alone.
 */
static int copy_python_frames(struct thread_snapshot *snapshot, struct checked_pages *pages)
{
    struct python python = interpreter;
    python.memory = (struct python_memory){read_checked, pages};
    return python_read_stack(&python, python_own_cursor(&python, &own_thread), snapshot->python_frames,
                             MOST_PYTHON_FRAMES);
}

static void copy_registers(uint64_t *registers, const mcontext_t *machine)
{
#ifdef __aarch64__
    memcpy(registers, machine->regs, sizeof machine->regs);
    registers[REGISTER_SP] = machine->sp;
    registers[REGISTER_PC] = machine->pc;
#else
    static const uint8_t places[REGISTERS] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                              REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                              REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    for (int i = 0; i < REGISTERS; i++)
        registers[i] = (uint64_t)machine->gregs[places[i]];
#endif
}

static void copy_stack(struct thread_snapshot *snapshot, const struct snapshot_source *source)
{
    uintptr_t sp = snapshot->registers[REGISTER_SP];
    /* The red zone may reach into a page that is not mapped yet. */
    uintptr_t from = sp - (uintptr_t)min64(RED_ZONE_BYTES, (int64_t)(sp % STACK_PAGE_BYTES));
    snapshot->stack_address = from;
    if (sp >= source->stack_low && sp < source->stack_high) {
        snapshot->stack_bytes = (int32_t)min64((int64_t)(source->stack_high - from), SNAPSHOT_STACK_BYTES);
        memcpy(snapshot->stack, (const void *)from, (size_t)snapshot->stack_bytes);
        return;
    }
    /* A fiber's stack ends we know not where, and what follows it may be unmapped at any moment. */
    snapshot->stack_bytes =
        (int32_t)max64(process_vm_readv(snapshot->thread, &(struct iovec){snapshot->stack, SNAPSHOT_STACK_BYTES}, 1,
                                        &(struct iovec){(void *)from, SNAPSHOT_STACK_BYTES}, 1, 0),
                       0);
}

/*
 * Many cores fill the slots faster than the sampler comes for them, and so does a machine that starves it. The fuller
 * they are, the fewer snapshots are taken, and the more time each stands for. Threads that may be blamed go first.
 */
static int64_t take_one_in(int slot, bool calls_opencl)
{
    enum { UNTHINNED_FOR_CALLERS = CHANNEL_SNAPSHOTS - UNTHINNED_SNAPSHOTS };
    int halvings = calls_opencl ? (slot - UNTHINNED_FOR_CALLERS) / 2 : (slot - UNTHINNED_SNAPSHOTS) / 4;
    return INT64_C(1) << max64(halvings, 0);
}

/* The lowest that is free, so that few of them ever take memory. -1 if this snapshot is left out. */
static int claim_slot(struct channel *channel, bool calls_opencl, int64_t *weight_ns)
{
    static _Atomic int64_t turns[2];
    for (int slot = 0; slot < CHANNEL_SNAPSHOTS; slot++) {
        if (!atomic_compare_exchange_strong(&channel->stages[slot], &(uint8_t){SNAPSHOT_FREE}, SNAPSHOT_WRITING))
            continue;
        int64_t one_in = take_one_in(slot, calls_opencl);
        *weight_ns *= one_in;
        if (one_in == 1 || turns[calls_opencl]++ % one_in == 0)
            return slot;
        store_release(&channel->stages[slot], SNAPSHOT_FREE);
        break;
    }
    return -1;
}

void snapshot_take(struct channel *channel, const struct snapshot_source *source, const ucontext_t *context,
                   int64_t weight_ns)
{
    const struct channel_thread *thread = &channel->threads[source->row];
    int slot = claim_slot(channel, load_relaxed(&thread->calls_opencl), &weight_ns);
    if (slot < 0)
        return;
    struct thread_snapshot *snapshot = &channel->snapshots[slot];
    struct checked_pages pages = {0};
    snapshot->time_ns = clock_now();
    snapshot->weight_ns = weight_ns;
    snapshot->thread_row = source->row;
    snapshot->thread = load_relaxed(&thread->id);
    snapshot->open_call = find_open_call(thread, &pages);
    snapshot->python_frame_count = channel->has_python ? copy_python_frames(snapshot, &pages) : 0;
    copy_registers(snapshot->registers, &context->uc_mcontext);
    copy_stack(snapshot, source);
    store_release(&channel->stages[slot], SNAPSHOT_READY);
}

struct symbol_search {
    struct checked_pages pages; /* first, since read_checked() gets the same context */
    struct channel *channel;
    int count;
};

static uint64_t find_symbol(void *unused, const char *name)
{
    (void)unused;
    uint64_t address = (uintptr_t)dlsym(RTLD_DEFAULT, name);
    if (!address)
        dlerror();
    return address;
}

/* The sampler opens the interpreter too, from the same answers. */
static uint64_t find_and_note_symbol(void *context, const char *name)
{
    struct symbol_search *search = context;
    uint64_t address = find_symbol(NULL, name);
    if (address && search->count < MOST_PYTHON_SYMBOLS && strlen(name) < sizeof search->channel->python_symbols->name) {
        struct python_symbol *symbol = &search->channel->python_symbols[search->count++];
        memcpy(symbol->name, name, strlen(name) + 1);
        symbol->address = address;
    }
    return address;
}

void snapshot_look_for_python(struct channel *channel)
{
    struct symbol_search search = {.channel = channel};
    struct python_memory memory = {read_checked, &search};
    if (!channel->has_python)
        channel->has_python = python_open(&interpreter, memory, find_and_note_symbol) == PYTHON_SUPPORTED &&
                              python_find_own_thread(&own_thread, find_symbol, NULL) &&
                              find_and_note_symbol(&search, PYTHON_EVAL_FUNCTION);
}

void snapshot_pin_python(void)
{
    struct library library;
    if (own_thread.state && library_at(own_thread.state, &library) && *library.path)
        pin_library(own_thread.state);
}
