#include "preload/sampling/io_uring_watch.h"

#include "preload/linker/slots.h"
#include "preload/sampling/handover.h"
#include "preload/sampling/sampled_threads.h"

#include <stdarg.h>
#include <string.h>
#include <unistd.h>

/* The numbers of io_uring_setup and io_uring_enter, on every processor. Old headers lack them. */
#define FIRST_CALL "425"
#define MORE_CALLS "1"

INTERNAL long io_uring_watch_call(long number, ...);

UNSEEN __attribute__((used)) long io_uring_watch_call(long number, ...)
{
    long words[6];
    va_list arguments;
    va_start(arguments, number);
    for (size_t i = 0; i < LENGTH(words); i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);
    sampled_threads_note_io_uring();
    return syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

/* Every other call goes on to syscall() by a jump, which C cannot promise, so that it finds the stack as it was. */
INTERNAL __typeof__(syscall) io_uring_watch_syscall;
#if defined(__x86_64__)
#define CHOOSE_AND_JUMP                                                                                                \
    "endbr64\n lea -" FIRST_CALL "(%rdi), %r11d\n cmp $" MORE_CALLS ", %r11d\n jbe io_uring_watch_call\n"              \
    "jmp *syscall@GOTPCREL(%rip)\n"
#else
#define CHOOSE_AND_JUMP                                                                                                \
    "hint 34\n sub w16, w0, " FIRST_CALL "\n cmp w16, " MORE_CALLS "\n b.hi 1f\n b io_uring_watch_call\n"              \
    "1: adrp x16, :got:syscall\n ldr x16, [x16, :got_lo12:syscall]\n br x16\n"
#endif
__asm__(".pushsection " UNSEEN_SECTION ", \"ax\"\n .balign 16\n .globl io_uring_watch_syscall\n"
        ".hidden io_uring_watch_syscall\n .type io_uring_watch_syscall, %function\n io_uring_watch_syscall:\n"
        ".cfi_startproc\n" CHOOSE_AND_JUMP
        ".cfi_endproc\n .size io_uring_watch_syscall, . - io_uring_watch_syscall\n .popsection");

/* A quick test that spares most libraries the walk through their slots. */
static bool may_import_syscall(const struct library *library)
{
    /* In a program, a function whose address is taken is not among the imports. */
    uint32_t imports = *library->path ? library_import_count(library) : 0;
    for (uint32_t i = 1; i < imports; i++)
        if (!strcmp(library->names + library->symbols[i].st_name, "syscall"))
            return true;
    return !imports;
}

/* A slot that holds anything else was bound differently, or changed by the program or another tool. */
static void redirect(const struct slot *slot, void *unused)
{
    (void)unused;
    if (*slot->address == (void *)syscall ||
        (slot->is_for_calls && !slot->is_defined_here && !strcmp(slot->name, "syscall") && slot_is_lazy(slot)))
        slot_fill(slot, io_uring_watch_syscall);
}

void io_uring_watch_library(const struct library *library)
{
    if (!sampling_channel)
        return;
    if (library_function(library, "io_uring_queue_init"))
        sampled_threads_note_io_uring();
    /* A program that is not position-independent may lend the function its address, and the jump would then loop. */
    if (may_import_syscall(library) && !library_holds(library, (void *)syscall))
        slots_visit(library, redirect, NULL);
}
