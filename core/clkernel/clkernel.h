/*
 * A snapshot: one launch of a kernel with all that it takes to run it again, and its file, NAME.clkernel.
 * docs/snapshot-format.md describes the bytes. One thread at a time per struct.
 *
 * A snapshot owns its texts and lists, but not the data of any `struct clkernel_bytes`. That lies in the mapped file
 * if the snapshot was read, and is the caller's if it is to be written.
 */
#pragma once

#include "core/base/fields.h"

#define CLKERNEL_SUFFIX ".clkernel"

/* Read-only. In a snapshot that was read, a NUL follows the data, so that a source is a C string. */
struct clkernel_bytes {
    const void *data; /* NULL if there are none */
    int64_t size;
    int64_t file_offset, checksum; /* set by clkernel_write() */
};

/* As the driver gives them. */
struct clkernel_device {
    char *platform, *platform_version;
    char *name, *vendor, *version, *driver_version;
    int64_t type; /* cl_device_type */
    int64_t compute_units;
    char *loader; /* the path of the library through which the program reached it, or NULL */
};

struct clkernel_header {
    char *name; /* a relative path with no ".." in it */
    struct clkernel_bytes text;
};

enum clkernel_code { CODE_SOURCE, CODE_IL, CODE_BINARY, CODE_COUNT };

/* What the program gave to clCreateProgramWith...(), and how it built or compiled that. */
struct clkernel_unit {
    int64_t kind; /* enum clkernel_code */
    struct clkernel_bytes code;
    char *options; /* Never NULL. To build elsewhere, use clkernel_unpack_headers() of headers.h. */

    /* A header from the disk is named by its whole path, without the first slash. So is each folder to search. */
    LIST(struct clkernel_header) headers;
    LIST(char *) include_folders;
};

struct clkernel_program {
    LIST(struct clkernel_unit) units; /* at least one, and only one unless `linked` */
    bool linked;                      /* by clCompileProgram() for each unit but binaries, then clLinkProgram() */
    char *link_options;
    struct clkernel_bytes binary; /* what the driver made of it all, if it was kept: only for the same driver */
};

enum clkernel_memory_kind {
    MEMORY_BUFFER,
    MEMORY_SUB_BUFFER,
    MEMORY_IMAGE,
    MEMORY_SVM,
    MEMORY_USM_HOST,
    MEMORY_USM_DEVICE,
    MEMORY_USM_SHARED,
    MEMORY_KIND_COUNT
};

/* As in cl_image_format and cl_image_desc. */
struct clkernel_image {
    int64_t type, channel_order, channel_type, pixel_bytes;
    int64_t width, height, depth, array_size; /* 1 where the type has no such dimension */
    int64_t row_pitch_bytes;                  /* only for a 2D image of a buffer. Other contents have no padding. */
};

/* Memory that several arguments name is listed once. */
struct clkernel_memory {
    int64_t kind;  /* enum clkernel_memory_kind */
    int64_t flags; /* cl_mem_flags or cl_svm_mem_flags as the program gave them, with those for host pointers */
    int64_t size_bytes;

    /* A sub-buffer, or an image of a buffer, is a view of an earlier entry and has no contents. Otherwise -1. */
    int64_t parent, origin_bytes;

    struct clkernel_image image;
    int64_t address;     /* of SVM and USM in the program */
    bool indirect;       /* The kernel may reach it through a pointer that is no argument: see clSetKernelExecInfo(). */
    bool holds_pointers; /* Its contents need clkernel_move_pointers(). */

    /* Both have `size_bytes`. If the launch left it as it was, they have the same `data`. */
    struct clkernel_bytes before, after;
};

enum clkernel_argument_kind {
    ARGUMENT_BYTES,   /* `value` */
    ARGUMENT_LOCAL,   /* `size_bytes` of local memory */
    ARGUMENT_MEMORY,  /* the buffer, sub-buffer or image `memory` */
    ARGUMENT_POINTER, /* `offset_bytes` into the SVM or USM `memory` */
    ARGUMENT_SAMPLER, /* `sampler` */
    ARGUMENT_NULL,    /* a null buffer or pointer */
    ARGUMENT_KIND_COUNT
};

struct clkernel_sampler {
    int64_t normalized, addressing_mode, filter_mode;
};

struct clkernel_argument {
    int64_t kind; /* enum clkernel_argument_kind */
    char *name;   /* NULL if the driver does not say */
    struct clkernel_bytes value;
    bool holds_pointers; /* `value` needs clkernel_move_pointers() */
    int64_t size_bytes;
    int64_t memory, offset_bytes;
    struct clkernel_sampler sampler;
};

struct clkernel {
    char *name; /* of the kernel */
    struct clkernel_device device;
    struct clkernel_program program;

    /* Past `dimensions`, offsets are 0 and sizes 1. All of `local_size` is 0 if the program left it to the driver. */
    int64_t dimensions, global_offset[3], global_size[3], local_size[3];
    LIST(struct clkernel_argument) arguments;
    LIST(struct clkernel_memory) memory;

    /* In the program, on the device's clock. A time may be UNMEASURED. */
    int64_t launch_number, launch_ns; /* this launch: 1 is the kernel's first */
    int64_t launches, total_ns;       /* all the launches of the kernel */

    struct {
        void *start;
        size_t size;
    } mapping;
};

extern const struct layout clkernel_layout, clkernel_program_layout, clkernel_unit_layout;

/*
 * Maps a file and checks all of it: checksums, and that each index, size and offset is in range. Returns NULL, or
 * what is wrong as a phrase to follow "FILE: ". Then `kernel` is empty.
 */
const char *clkernel_read(const char *path, struct clkernel *kernel);

/* The same for a file's contents, which must outlast `kernel`. */
const char *clkernel_parse(const void *bytes, size_t size, struct clkernel *kernel);

/* Whether it is a plain file that starts as a snapshot does, whatever its name. */
bool clkernel_is_snapshot(const char *path);

/* Writes a file that only its owner may read. One that is at `path` must be ours, and not in use. Returns 0 or an
 * errno. */
int clkernel_write(const char *path, struct clkernel *kernel);

/* Saves changed numbers in the file that `kernel` was read from, without copying its data. Returns 0 or an errno. */
int clkernel_amend(const char *path, const struct clkernel *kernel);

void clkernel_free(struct clkernel *kernel);

static inline bool clkernel_changed(const struct clkernel_memory *memory)
{
    return memory->before.data != memory->after.data;
}

/*
 * In a copy of some contents, rewrites each pointer into SVM or USM for a process that has memory number i at
 * `addresses[i]`. With `back` it does the reverse, so that results can be compared with `after`.
 */
void clkernel_move_pointers(const struct clkernel *kernel, void *const *addresses, bool back, void *contents,
                            size_t size);

/*
 * Finishes a snapshot whose contents have arrived. It lets unchanged memory share its data, and sets `holds_pointers`.
 * Entries from `first_guess` on are SVM or USM that the launch may not use, and those that it cannot have are dropped.
 */
void clkernel_trim(struct clkernel *kernel, size_t first_guess);
