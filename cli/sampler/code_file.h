/*
 * A program or a library whose code is on a sampled stack: how to step out of its functions, and what they are called.
 * Processes that run the same file share what was looked up. The sampler's thread.
 *
 * Addresses are those that the file itself uses, before it is moved in memory.
 */
#pragma once

#include "core/profile/stacks.h"

#include <elfutils/libdw.h>

struct code_file;

/* `path` is as the process with this folder in /proc knows it. Never NULL: a file that is gone knows only its name. */
struct code_file *code_file_open(int process_folder, const char *path, size_t mapped_bytes);
void code_file_release(struct code_file *file);

uint64_t code_file_address(const struct code_file *file, uint64_t file_offset);

/* Whether it is the C library or the dynamic linker, or one of their companions. */
bool code_file_is_glibc(const struct code_file *file);

bool code_file_is_loader(const struct code_file *file);

/* A DWARF expression. */
struct formula {
    Dwarf_Op *steps;
    size_t count;
};

/* How to find the caller's registers from a function's. The base is DWARF's canonical frame address. */
struct unwind_rule {
    struct formula base;
    LIST(struct saved_register {
        int number;
        struct formula formula;
    }) saved;
    bool is_outermost, is_signal_frame;
};

/* What is known of one address. */
struct code_point {
    struct code_file *file;
    uint64_t address;
    uint64_t function_start; /* 0 if it is not known */
    struct unwind_rule rule; /* with no steps to its base if there is none */
    LIST(struct named_frame {
        struct host_frame frame;
        uint64_t hash;
    }) frames; /* only after code_point_name() */
};

/* It lasts as long as the file. */
struct code_point *code_file_point(struct code_file *file, uint64_t address);

/* Fills in `frames`, innermost first. The first time for a file, that may take long. */
void code_point_name(struct code_point *point);

/* Takes the frame's texts over. */
struct named_frame frame_with_hash(struct host_frame frame);

/* The time that all first look-ups have taken. */
int64_t code_files_lookup_ns(void);
