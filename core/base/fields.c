#include "core/base/fields.h"

const char *const answer_names[] = {"null", "false", "true"};

const struct layout int_layout = {sizeof(int64_t), 1, &(const struct field){.type = FIELD_INT}};
const struct layout text_layout = {sizeof(char *), 1, &(const struct field){.type = FIELD_TEXT}};

size_t field_bytes(const struct field *field)
{
    switch (field->type) {
    case FIELD_SMALL:
        return sizeof(int32_t);
    case FIELD_BOOL:
        return sizeof(bool);
    case FIELD_INTS:
        return field->length * sizeof(int64_t);
    case FIELD_OBJECT:
        return field->layout->size;
    case FIELD_LIST:
        return sizeof(struct list);
    default:
        return sizeof(int64_t);
    }
}

/* Lets long lists of plain numbers be copied and freed without a look at each row. */
static bool owns_memory(const struct layout *layout)
{
    each_field(field, layout)
        if (field->type == FIELD_TEXT || field->type == FIELD_LIST ||
            (field->type == FIELD_OBJECT && owns_memory(field->layout)))
            return true;
    return false;
}

static size_t count_owners(const struct layout *layout, const struct list *list)
{
    return list->count && owns_memory(layout) ? list->count : 0;
}

static void free_members(const struct layout *layout, void *object);

static void free_member(const struct field *field, void *member)
{
    if (field->type == FIELD_TEXT) {
        free(*(char **)member);
    } else if (field->type == FIELD_OBJECT) {
        free_members(field->layout, member);
    } else if (field->type == FIELD_LIST) {
        struct list *list = member;
        for (size_t i = 0, count = count_owners(field->layout, list); i < count; i++)
            free_members(field->layout, list->items + i * field->layout->size);
        free(list->items);
    }
}

static void free_members(const struct layout *layout, void *object)
{
    each_field(field, layout)
        if (unlikely(field->type >= FIELD_TEXT))
            free_member(field, field_in(field, object));
}

void fields_free(const struct layout *layout, void *object)
{
    free_members(layout, object);
    memset(object, 0, layout->size);
}

void fields_clear(const struct layout *layout, void *object)
{
    each_field(field, layout) {
        void *member = field_in(field, object);
        if (field->kept && field->type == FIELD_LIST) {
            struct list *list = member;
            for (size_t i = 0; i < list->count; i++)
                fields_clear(field->layout, list->items + i * field->layout->size);
        } else if (!field->kept && field->merge != MERGE_KEY) {
            free_member(field, member);
            memset(member, 0, field_bytes(field));
        }
    }
}

/* Gives a shallow copy its own copy of all that it points to, or with `only_kept` of what outlasts fields_clear(). */
static bool detach(const struct layout *layout, void *object, bool only_kept)
{
    bool whole = true;
    each_field(field, layout) {
        void *member = field_in(field, object);
        if (only_kept && !field->kept && field->merge != MERGE_KEY) {
            memset(member, 0, field_bytes(field));
        } else if (field->type == FIELD_TEXT && *(char **)member) {
            *(char **)member = strdup(*(char **)member);
            whole &= *(char **)member != NULL;
        } else if (field->type == FIELD_OBJECT) {
            whole &= detach(field->layout, member, false);
        } else if (field->type == FIELD_LIST) {
            struct list *list = member, shared = *list;
            *list = (struct list){0};
            if (shared.count && list_extend(list, field->layout->size, shared.count - 1))
                memcpy(list->items, shared.items, shared.count * field->layout->size);
            whole &= list->count == shared.count;
            for (size_t i = 0, count = count_owners(field->layout, list); i < count; i++)
                whole &= detach(field->layout, list->items + i * field->layout->size, only_kept);
        }
    }
    return whole;
}

bool fields_copy(const struct layout *layout, void *to, const void *from)
{
    return detach(layout, memcpy(to, from, layout->size), false);
}

bool fields_copy_kept(const struct layout *layout, void *to, const void *from)
{
    return detach(layout, memcpy(to, from, layout->size), true);
}
