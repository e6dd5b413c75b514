/*
 * Finds the compilation unit and the function whose code holds an address, in debug information. A DIE is one entry of
 * that. One thread at a time for each file.
 *
 * libdw would go through all the functions of a unit for each address. This lists them once, when the unit is first
 * met.
 */
#pragma once

#include "core/base/hash_map.h"
#include "core/base/list.h"

#include <elfutils/libdwfl.h>

typedef LIST(struct die_range) die_ranges;

/* All zeros is empty. */
struct die_index {
    bool has_units;
    die_ranges units;
    struct hash_map unit_numbers; /* lead from a unit to its list in `functions` */
    LIST(die_ranges) functions;
};

/* Both give NULL if there is none, or memory is short. The unit counts addresses less `bias`, and so does the second.
 */
Dwarf_Die *die_index_find_unit(struct die_index *index, Dwfl_Module *module, Dwarf_Addr address, Dwarf_Addr *bias);
Dwarf_Die *die_index_find_function(struct die_index *index, Dwarf_Die *unit, Dwarf_Addr address);

void die_index_free(struct die_index *index);
