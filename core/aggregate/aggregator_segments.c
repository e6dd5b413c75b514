/* What it takes to keep only some segments of a run, and to read from the middle of one. */
#include "core/aggregate/aggregator.h"
#include "core/aggregate/parts.h"

enum { SLOTS_PER_WORD = 64 };

bool aggregator_note_standing(const struct aggregator *aggregator, struct standing *standing)
{
    const struct memory *memory = &aggregator->profile.memory;
    *standing = (struct standing){memory->live_bytes, memory->live_objects, aggregator->sample_rate,
                                  aggregator->calls.open_maps, aggregator->calls.paused};
    bool whole = true;
    list_each(device, &aggregator->devices) {
        const struct suspend *slept = &device->suspend;
        whole &= list_add(&standing->devices, {device->live_bytes, slept->total_ns, slept->noted_ns, slept->earlier_ns,
                                               slept->is_harmless}) != NULL;
    }
    list_each(row, &aggregator->totals)
        whole &= list_add(&standing->totals, *row) != NULL;
    list_each(objects, &aggregator->health.objects)
        whole &= list_add(&standing->live_objects, objects->live) != NULL;
    for (size_t first = 0; whole && first < aggregator->slots.count; first += SLOTS_PER_WORD) {
        uint64_t taken = 0;
        for (size_t slot = first ? first : 1; slot < first + SLOTS_PER_WORD && slot < aggregator->slots.count; slot++)
            taken |= (uint64_t)(aggregator->slots.items[slot].flight != SLOT_FREE) << (slot - first);
        int64_t *word = taken ? list_reach(&standing->taken_slots, first / SLOTS_PER_WORD) : NULL;
        whole = word || !taken;
        if (word)
            *word = (int64_t)taken;
    }
    return whole;
}

/* Whoever starts in the middle has seen the whole run, and so has every row that there ever was. */
bool aggregator_restore(struct aggregator *aggregator, const struct standing *standing)
{
    const struct options *options = &aggregator->profile.session.options;
    const struct standing at_start = {.sample_rate = round64(options->sample_rate * SAMPLE_SCALE),
                                      .paused = !options->enabled};
    standing = standing ? standing : &at_start;
    struct memory *memory = &aggregator->profile.memory;
    memory->live_bytes = standing->live_bytes;
    memory->live_objects = standing->live_allocations;
    aggregator->sample_rate = standing->sample_rate;
    aggregator->calls.open_maps = standing->open_maps;
    aggregator->calls.paused = standing->paused;
    list_each(device, &aggregator->devices) {
        const struct device_standing *row = list_at(&standing->devices, device - aggregator->devices.items);
        struct device_standing then = row ? *row : (struct device_standing){0};
        device->live_bytes = then.live_bytes;
        device->suspend = (struct suspend){then.suspended_ns, then.suspend_noted_ns, then.suspended_earlier_ns,
                                           then.suspend_is_harmless};
    }
    list_each(objects, &aggregator->health.objects) {
        const int64_t *live = list_at(&standing->live_objects, objects - aggregator->health.objects.items);
        objects->live = objects->peak = live ? max64(*live, 0) : 0;
    }
    list_each(command, &aggregator->slots) {
        size_t slot = (size_t)(command - aggregator->slots.items);
        const int64_t *word = list_at(&standing->taken_slots, slot / SLOTS_PER_WORD);
        command->flight = word && (uint64_t)*word >> slot % SLOTS_PER_WORD & 1 ? IGNORED : SLOT_FREE;
    }
    aggregator->totals.count = 0;
    list_each(row, &standing->totals)
        if (!list_add(&aggregator->totals, *row))
            return false;
    return true;
}

bool aggregator_awaits_ends(const struct aggregator *aggregator)
{
    list_each(command, &aggregator->slots)
        if (command->flight == IN_FLIGHT && !(command->flags & COMMAND_ABANDONED))
            return true;
    return false;
}

void aggregator_reach_gap(struct aggregator *aggregator)
{
    aggregator_settle(aggregator);
    aggregator_give_up_ends(aggregator);
}

void aggregator_inherit_in_flight(struct aggregator *aggregator, const struct aggregator *whole)
{
    list_each(command, &whole->slots) {
        struct command *own = list_at(&aggregator->slots, command - whole->slots.items);
        struct operation_state *operation = command->flight == IN_FLIGHT ? operation_of(aggregator, command) : NULL;
        if (!own || !operation || command->host_view.return_ns >= aggregator->begin_ns)
            continue;
        *own = *command;
        own->shape = own->event = -1;
        operation->result.count++;
        operation->result.unfinished++;
        aggregator->commands++;
        aggregator->launches += command->kind == KIND_KERNEL;
    }
}

size_t aggregator_worst_anomalies(const struct aggregator *aggregator, struct moment_of_interest *worst, size_t most)
{
    size_t count = 0;
    list_each(kernel, &aggregator->operations[KIND_KERNEL])
        list_each(anomaly, &kernel->without_batch.anomalies.worst) {
            struct moment_of_interest moment = {anomaly->time_ns, anomaly->time_ns + anomaly->duration_ns,
                                                anomaly->duration_ns - anomaly->expected_ns};
            size_t place = count;
            for (count += count < most; place && worst[place - 1].excess_ns < moment.excess_ns; place--)
                if (place < most)
                    worst[place] = worst[place - 1];
            if (place < most)
                worst[place] = moment;
        }
    return count;
}
