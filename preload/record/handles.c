#include "preload/record/handles.h"

#include "preload/record/recording.h"

#include <stdlib.h>

static struct handles *_Atomic tables_in_use;

void *handles_confirm_miss(struct handles *table, const void *key)
{
    if (!key)
        return NULL;
    unsigned version = table->version;
    void *record = handles_probe(table, key);
    if (record || (version % 2 == 0 && version == table->version))
        return record;
    LOCK_TABLES;
    return handles_probe(table, key);
}

static void place(struct handle_slots *slots, struct handle *record)
{
    uint64_t at = handle_hash(record->key);
    while (load_relaxed(&slots->records[at & slots->mask]))
        at++;
    store_release(&slots->records[at & slots->mask], record);
}

/* The old slots stay, for threads that are still probing them, and hang from the new. They add up to less. */
static bool grow(struct handles *table)
{
    struct handle_slots *old = table->slots;
    uint64_t count = old ? 2 * (old->mask + 1) : 64;
    struct handle_slots *slots = calloc(1, sizeof *slots + (count + 1) * sizeof *slots->records);
    if (!slots)
        return false;
    slots->mask = count - 1;
    slots->records[count] = (struct handle *)old;
    for (uint64_t at = 0; old && at <= old->mask; at++)
        if (old->records[at])
            place(slots, old->records[at]);
    if (!old) {
        table->older = tables_in_use;
        tables_in_use = table;
    }
    table->slots = slots;
    return true;
}

void *handles_new(struct handles *table)
{
    bool has_room = (table->slots && 2 * (table->count + 1) <= table->slots->mask) || grow(table);
    struct handle *record = !has_room ? NULL : table->free ? table->free : calloc(1, table->record_bytes);
    if (!record) {
        count_loss(LOSS_OBJECTS);
        return NULL;
    }
    table->free = record->next_free;
    store_relaxed(&record->references, 1);
    return record;
}

void *handles_renew(struct handles *table, const void *key)
{
    struct handle *stale = handles_find(table, key);
    if (stale)
        handles_remove(table, stale);
    return handles_new(table);
}

void handles_publish(struct handles *table, struct handle *record, const void *key)
{
    store_release(&record->key, key);
    place(table->slots, record);
    table->count++;
}

void handles_add_id(struct handles *table, const void *key, int32_t id)
{
    struct numbered *record = handles_new(table);
    if (record) {
        record->id = id;
        handles_publish(table, &record->handle, key);
    }
}

void handles_remove(struct handles *table, struct handle *record)
{
    struct handle_slots *slots = table->slots;
    if (handles_probe(table, record->key) != record)
        return;
    /* Each release orders the odd version before a change, and the last orders all changes before the even one. */
    unsigned version = load_relaxed(&table->version);
    store_relaxed(&table->version, version + 1);
    uint64_t hole = handle_hash(record->key);
    while (slots->records[hole & slots->mask] != record)
        hole++;
    /* Moves back each later record of the run that the hole would hide. */
    struct handle *later;
    for (uint64_t at = hole + 1; (later = slots->records[at & slots->mask]); at++)
        if (((at - handle_hash(later->key)) & slots->mask) >= at - hole) {
            store_release(&slots->records[hole & slots->mask], later);
            hole = at;
        }
    store_release(&slots->records[hole & slots->mask], NULL);
    store_release(&record->key, NULL);
    store_release(&table->version, version + 2);
    table->count--;
    record->next_free = table->free;
    table->free = record;
}

void handles_retain(struct handles *table, const void *key)
{
    struct handle *record = handles_find(table, key);
    if (record)
        record->references++;
}

void handles_release(struct handles *table, const void *key, void (*discard)(void *record))
{
    struct handle *record = handles_find(table, key);
    if (!record || --record->references != 0)
        return;
    LOCK_TABLES;
    if (discard)
        discard(record);
    else
        handles_remove(table, record);
}

void handles_clear_all(void)
{
    for (struct handles *table = atomic_exchange(&tables_in_use, NULL), *older; table; table = older) {
        older = table->older;
        *table = (struct handles){.record_bytes = table->record_bytes};
    }
}
