/*
 * Describes a struct's members in a table, from which it is copied, freed, saved in a capture and written as JSON.
 * One thread at a time per struct.
 *
 * Define T as the struct's type, then list its members with LAYOUT(). A capture stores members by name: see
 * core/format/saved.h.
 */
#pragma once

#include "core/base/list.h"

#include <stdio.h>
#include <string.h>

enum field_type {
    FIELD_INT,   /* int64_t */
    FIELD_SMALL, /* int32_t, for working state only */
    FIELD_TIME,  /* int64_t: nanoseconds since 1970 */
    FIELD_ENUM,  /* int64_t: an index into `names` */
    FIELD_INTS,  /* int64_t[length], with one of `names` each */
    FIELD_REAL,  /* double */
    FIELD_BOOL,  /* bool */
    /* Only those from here on can own memory. */
    FIELD_TEXT,   /* char *: valid UTF-8 on the heap, or NULL */
    FIELD_OBJECT, /* a struct with `layout` */
    FIELD_LIST,   /* a LIST of structs with `layout` */
};

/* What becomes of a member when two profiles merge. Statistics and nested structs always merge. */
enum merge_rule {
    MERGE_FIRST,
    MERGE_KEY, /* identifies a row, and outlasts fields_clear() */
    MERGE_SUM, /* of a list: rows with equal keys merge, and other rows are added */
    MERGE_MIN,
    MERGE_MAX,
};

/* Small, because every process that loads the library relocates all of these. */
struct field {
    const char *name;
    union {
        const struct layout *layout;
        const char *const *names;
    };
    uint16_t offset, length;
    enum field_type type : 8;
    enum merge_rule merge : 8;
    uint8_t name_length;
    bool kept; /* outlasts fields_clear(), which still clears the rows of such a list */
};

struct layout {
    size_t size, count;
    const struct field *fields;
};

#define FIELD(key, kind, member, ...)                                                                                  \
    {                                                                                                                  \
        .name = key, .name_length = sizeof(key) - 1, .type = kind, .offset = offsetof(T, member), __VA_ARGS__          \
    }
// clang-format off
#define FIELD_TYPE_OF(member) _Generic(((T *)0)->member, \
    int64_t: FIELD_INT, int32_t: FIELD_SMALL, double: FIELD_REAL, bool: FIELD_BOOL, char *: FIELD_TEXT)
// clang-format on
#define INT(member, ...) FIELD(#member, FIELD_INT, member, __VA_ARGS__)
#define TIME(member, ...) FIELD(#member, FIELD_TIME, member, __VA_ARGS__)
#define REAL(member, ...) FIELD(#member, FIELD_REAL, member, __VA_ARGS__)
#define BOOL(member, ...) FIELD(#member, FIELD_BOOL, member, __VA_ARGS__)
#define TEXT(member, ...) FIELD(#member, FIELD_TEXT, member, __VA_ARGS__)
#define NAMES(table) .names = (table), .length = LENGTH(table)
#define ENUM(member, table, ...) FIELD(#member, FIELD_ENUM, member, NAMES(table), __VA_ARGS__)
#define NAMED_INTS(member, table, ...) FIELD(#member, FIELD_INTS, member, NAMES(table), __VA_ARGS__)
#define OBJECT(member, of, ...) FIELD(#member, FIELD_OBJECT, member, .layout = &(of), __VA_ARGS__)
#define LIST_OF(member, of, ...) FIELD(#member, FIELD_LIST, member, .layout = &(of), __VA_ARGS__)
#define KEPT .kept = true
#define KEY .merge = MERGE_KEY
#define SUM .merge = MERGE_SUM
#define LEAST .merge = MERGE_MIN
#define MOST .merge = MERGE_MAX

#define LAYOUT_WITH(linkage, name, ...)                                                                                \
    static const struct field name##_fields[] = {__VA_ARGS__};                                                         \
    linkage struct layout name = {sizeof(T), LENGTH(name##_fields), name##_fields}
#define LAYOUT(name, ...) LAYOUT_WITH(static const, name, __VA_ARGS__)
#define PUBLIC_LAYOUT(name, ...) LAYOUT_WITH(const, name, __VA_ARGS__)

#define each_field(field, layout)                                                                                      \
    for (const struct field *field = (layout)->fields; field < (layout)->fields + (layout)->count; field++)

/* For an ENUM that is a yes or a no which may not be known: true, false or null in JSON. */
enum answer { ANSWER_UNKNOWN, ANSWER_NO, ANSWER_YES };
extern const char *const answer_names[ANSWER_YES + 1];

/* For lists of bare values. */
extern const struct layout int_layout, text_layout;

static inline void *field_in(const struct field *field, const void *object)
{
    return (char *)object + field->offset;
}

/* Frees what `object` owns, and zeroes it. */
void fields_free(const struct layout *layout, void *object);

/* The same for all but the members that are keys or kept. */
void fields_clear(const struct layout *layout, void *object);

/* The size of a member. */
size_t field_bytes(const struct field *field);

/* A deep copy. If memory is short it returns false, and `to` is incomplete but can be freed. */
bool fields_copy(const struct layout *layout, void *to, const void *from);

/* The same for only what fields_clear() would leave. */
bool fields_copy_kept(const struct layout *layout, void *to, const void *from);
