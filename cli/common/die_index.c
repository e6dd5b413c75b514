#include "cli/common/die_index.h"

#include "core/base/hash.h"
#include "core/base/order.h"

#include <dwarf.h>

struct die_range {
    Dwarf_Addr start, end;
    Dwarf_Die die;
};

static void add_ranges(die_ranges *ranges, Dwarf_Die *die)
{
    Dwarf_Addr base, start, end;
    /* Code that the linker has dropped is left at address 0 or 1. */
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
        if (start > 1 && start < end)
            list_add(ranges, {start, end, *die});
}

/* Of several that the linker has folded into one, the first in the file comes last, and so is found. */
static int compare_ranges(const void *first, const void *second)
{
    const struct die_range *one = first, *other = second;
    return one->start != other->start ? compare64((int64_t)one->start, (int64_t)other->start)
                                      : compare64((intptr_t)other->die.addr, (intptr_t)one->die.addr);
}

static Dwarf_Die *find_range(const die_ranges *ranges, Dwarf_Addr address)
{
    size_t begun = list_count_up_to(ranges, start, (int64_t)address);
    struct die_range *last = list_at(ranges, begun - 1);
    return last && address < last->end ? &last->die : NULL;
}

Dwarf_Die *die_index_find_unit(struct die_index *index, Dwfl_Module *module, Dwarf_Addr address, Dwarf_Addr *bias)
{
    Dwarf_Die *unit = dwfl_module_addrdie(module, address, bias);
    if (unit && dwarf_haspc(unit, address - *bias) > 0)
        return unit;
    /* clang writes no table of address ranges, without which libdw finds no unit. */
    if (!index->has_units) {
        for (unit = NULL; (unit = dwfl_module_nextcu(module, unit, bias));)
            add_ranges(&index->units, unit);
        list_sort(&index->units, compare_ranges);
        index->has_units = true;
    }
    return index->units.count && dwfl_module_getdwarf(module, bias) ? find_range(&index->units, address - *bias) : NULL;
}

static void add_functions(die_ranges *ranges, Dwarf_Die *outer)
{
    Dwarf_Die inner;
    for (int last = dwarf_child(outer, &inner); !last; last = dwarf_siblingof(&inner, &inner))
        if (dwarf_tag(&inner) == DW_TAG_namespace)
            add_functions(ranges, &inner);
        else if (dwarf_tag(&inner) == DW_TAG_subprogram)
            add_ranges(ranges, &inner);
}

Dwarf_Die *die_index_find_function(struct die_index *index, Dwarf_Die *unit, Dwarf_Addr address)
{
    int64_t *number = hash_map_at(&index->unit_numbers, hash_word(0, (uintptr_t)unit->addr));
    die_ranges *added = number && *number < 0 ? list_append(&index->functions) : NULL;
    if (added) {
        *number = added - index->functions.items;
        add_functions(added, unit);
        list_sort(added, compare_ranges);
    }
    return number && *number >= 0 ? find_range(&index->functions.items[*number], address) : NULL;
}

void die_index_free(struct die_index *index)
{
    list_each(ranges, &index->functions)
        list_free(ranges);
    list_free(&index->functions);
    list_free(&index->units);
    hash_map_free(&index->unit_numbers);
}
