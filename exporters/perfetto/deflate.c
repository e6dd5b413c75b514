#include "exporters/perfetto/deflate.h"

#include "core/base/hash.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

enum {
    END_OF_BLOCK = 256,
    LENGTH_SYMBOLS = 286, /* with the literals */
    DISTANCE_SYMBOLS = 30,
    LONGEST_CODE = 15,
    SHORTEST_MATCH = 3,
    LONGEST_MATCH = 257,
    FARTHEST_MATCH = 32768,
    PHRASE_BITS = 12,
    FIRST_BLOCK_BYTES = 8 * 1024,
    MOST_INPUT_BYTES = DEFLATE_BLOCK_BYTES + DEFLATE_MOST_AT_ONCE,
    HEADER_ROOM_BYTES = 256,
};

struct symbol {
    uint16_t code, bits; /* the code is reversed, as it is written */
    uint32_t uses;
};

/* Passed by value, so that it stays in registers. */
struct bit_writer {
    uint8_t *out;
    uint64_t pending;
    unsigned count; /* of the bits that are pending; under 8 between calls */
};

struct deflater {
    struct bit_writer writer; /* its `out` is NULL between streams */
    uint32_t taken, block_bytes;
    struct symbol lengths[LENGTH_SYMBOLS], distances[DISTANCE_SYMBOLS];
    uint32_t phrases[1 << PHRASE_BITS]; /* where one with that hash last was, maybe in an earlier block */
    uint8_t input[MOST_INPUT_BYTES + sizeof(uint64_t)];
    uint8_t output[2 * MOST_INPUT_BYTES + HEADER_ROOM_BYTES];
};

ALWAYS_INLINE uint64_t load_word(const uint8_t *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return le64toh(word);
}

/* Up to 56 bits. */
ALWAYS_INLINE struct bit_writer put_bits(struct bit_writer writer, uint64_t bits, unsigned count)
{
    uint64_t pending = writer.pending | bits << writer.count, stored = htole64(pending);
    count += writer.count;
    memcpy(writer.out, &stored, sizeof stored);
    return (struct bit_writer){writer.out + count / 8, pending >> (count & ~7U), count % 8};
}

static unsigned reverse_bits(unsigned code, unsigned bits)
{
    unsigned reversed = 0;
    for (; bits; bits--, code >>= 1)
        reversed = reversed << 1 | (code & 1);
    return reversed;
}

struct node {
    uint32_t weight;
    uint16_t symbol, parent;
};

static int compare_nodes(const void *first, const void *second)
{
    const struct node *a = first, *b = second;
    return a->weight != b->weight ? compare64(a->weight, b->weight) : compare64(a->symbol, b->symbol);
}

/* Huffman's method, on sorted leaves. No symbol weighs less than `least`. False if a code comes out too long. */
static bool choose_code_lengths(struct symbol *symbols, int count, uint32_t least)
{
    struct node nodes[2 * LENGTH_SYMBOLS];
    for (int i = 0; i < count; i++)
        nodes[i] = (struct node){symbols[i].uses + least, (uint16_t)i};
    qsort(nodes, (size_t)count, sizeof *nodes, compare_nodes);
    int root = 2 * count - 2;
    for (int parent = count, leaf = 0, branch = count; parent <= root; parent++) {
        nodes[parent].weight = 0;
        for (int side = 0; side < 2; side++) {
            bool takes_leaf = leaf < count && (branch == parent || nodes[leaf].weight <= nodes[branch].weight);
            struct node *child = &nodes[takes_leaf ? leaf++ : branch++];
            child->parent = (uint16_t)parent;
            nodes[parent].weight += child->weight;
        }
    }
    uint16_t depths[2 * LENGTH_SYMBOLS] = {0};
    bool fits = true;
    for (int i = root - 1; i >= 0; i--) {
        depths[i] = depths[nodes[i].parent] + 1;
        fits &= depths[i] <= LONGEST_CODE;
        if (i < count)
            symbols[nodes[i].symbol].bits = depths[i];
    }
    return fits;
}

/* Gives every symbol a code that suits its uses so far, and writes the lengths of the codes, from which those follow.
 */
static struct bit_writer choose_codes(struct bit_writer writer, struct symbol *symbols, int count)
{
    uint32_t uses = 0;
    for (int i = 0; i < count; i++)
        uses += symbols[i].uses;
    for (uint32_t least = 1 + (uses >> (LONGEST_CODE - 1)); !choose_code_lengths(symbols, count, least);)
        least *= 2;
    unsigned next_codes[LONGEST_CODE + 2] = {0};
    for (int i = 0; i < count; i++)
        next_codes[symbols[i].bits + 1]++;
    for (int bits = 1; bits <= LONGEST_CODE; bits++)
        next_codes[bits] = (next_codes[bits - 1] + next_codes[bits]) << 1;
    for (struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        symbol->code = (uint16_t)reverse_bits(next_codes[symbol->bits]++, symbol->bits);
        symbol->uses /= 4;
        writer = put_bits(writer, reverse_bits(symbol->bits, 4), 4);
    }
    return writer;
}

static void begin_stream(struct deflater *deflater)
{
    enum { ZLIB_HEADER = 0x0178, LAST_BLOCK = 1, OWN_CODES = 2 << 1, CODE_LENGTH_SYMBOLS = 19, REPEAT_SYMBOLS = 3 };
    struct bit_writer writer = put_bits((struct bit_writer){deflater->output}, ZLIB_HEADER, 16);
    writer = put_bits(writer, LAST_BLOCK | OWN_CODES, 3);
    writer = put_bits(writer, LENGTH_SYMBOLS - 257, 5);
    writer = put_bits(writer, DISTANCE_SYMBOLS - 1, 5);
    writer = put_bits(writer, CODE_LENGTH_SYMBOLS - 4, 4);
    /* The lengths of codes have a code too. Here its symbols for repeats, which come first, are unused. */
    for (int i = 0; i < CODE_LENGTH_SYMBOLS; i++)
        writer = put_bits(writer, i < REPEAT_SYMBOLS ? 0 : 4, 3);
    writer = choose_codes(writer, deflater->lengths, LENGTH_SYMBOLS);
    deflater->writer = choose_codes(writer, deflater->distances, DISTANCE_SYMBOLS);
}

struct deflater *deflater_create(void)
{
    struct deflater *deflater = calloc(1, sizeof *deflater);
    if (deflater)
        deflater->block_bytes = FIRST_BLOCK_BYTES;
    return deflater;
}

uint8_t *deflater_next(struct deflater *deflater)
{
    if (unlikely(!deflater->writer.out))
        begin_stream(deflater);
    return deflater->input + deflater->taken;
}

void deflater_take_bytes(struct deflater *deflater, const uint8_t *end)
{
    struct bit_writer writer = deflater->writer;
    for (const uint8_t *at = deflater->input + deflater->taken; at < end; at++) {
        struct symbol *symbol = &deflater->lengths[*at];
        symbol->uses++;
        writer = put_bits(writer, symbol->code, symbol->bits);
    }
    deflater->writer = writer;
    deflater->taken = (uint32_t)(end - deflater->input);
}

/* Lengths and distances alike are a symbol for the top `kept_bits` after the highest, and then the rest as they are. */
ALWAYS_INLINE struct bit_writer put_number(struct bit_writer writer, struct symbol *symbols, unsigned number,
                                           unsigned kept_bits)
{
    unsigned extra_bits = 31 - (unsigned)__builtin_clz(number | 1U << kept_bits) - kept_bits;
    struct symbol *symbol = &symbols[(extra_bits << kept_bits) + (number >> extra_bits)];
    symbol->uses++;
    uint64_t extra = number & ((1U << extra_bits) - 1);
    return put_bits(writer, symbol->code | extra << symbol->bits, symbol->bits + extra_bits);
}

bool deflater_try_phrase(struct deflater *deflater, const uint8_t *end)
{
    const uint8_t *start = deflater->input + deflater->taken, *last_word = end - sizeof(uint64_t);
    size_t size = (size_t)(end - start);
    if (unlikely(size < sizeof(uint64_t) || size > LONGEST_MATCH))
        return false;
    uint64_t hash = load_word(last_word);
    for (const uint8_t *at = start; at < last_word; at += sizeof(uint64_t))
        hash = hash * 31 + load_word(at);
    uint32_t *last_seen = &deflater->phrases[hash_word(0, hash) >> (64 - PHRASE_BITS)];
    uint32_t distance = deflater->taken - *last_seen;
    *last_seen = deflater->taken;
    if (unlikely(distance - 1 >= FARTHEST_MATCH) || unlikely(memcmp(start - distance, start, size)))
        return false;
    struct bit_writer writer =
        put_number(deflater->writer, deflater->lengths + END_OF_BLOCK + 1, (unsigned)size - SHORTEST_MATCH, 2);
    deflater->writer = put_number(writer, deflater->distances, distance - 1, 1);
    deflater->taken += (uint32_t)size;
    return true;
}

bool deflater_is_full(const struct deflater *deflater)
{
    return deflater->taken >= deflater->block_bytes;
}

/* Adler's checksum. A multiplication adds up four bytes at once, each by its weight, in the top 16 bits. */
static uint32_t checksum(const uint8_t *at, const uint8_t *end)
{
    const uint64_t every_other = 0x00ff00ff00ff00ff, modulus = 65521;
    uint64_t sum = 1, sum_of_sums = 0;
    for (; end - at >= 8; at += 8) {
        uint64_t word = load_word(at), even = word & every_other, odd = word >> 8 & every_other;
        sum_of_sums += 8 * sum + ((even * 0x0008000600040002 + odd * 0x0007000500030001) >> 48);
        sum += (even + odd) * 0x0001000100010001 >> 48;
    }
    for (; at < end; at++)
        sum_of_sums += sum += *at;
    return (uint32_t)(sum_of_sums % modulus << 16 | sum % modulus);
}

struct deflated deflater_finish(struct deflater *deflater)
{
    const uint8_t *end = deflater_next(deflater);
    const struct symbol *last = &deflater->lengths[END_OF_BLOCK];
    struct bit_writer writer = put_bits(deflater->writer, last->code, last->bits);
    writer = put_bits(writer, 0, -writer.count % 8);
    writer = put_bits(writer, __builtin_bswap32(checksum(deflater->input, end)), 32);
    deflater->writer.out = NULL;
    deflater->taken = 0;
    deflater->block_bytes = (uint32_t)min64(2 * (int64_t)deflater->block_bytes, DEFLATE_BLOCK_BYTES);
    return (struct deflated){deflater->output, (size_t)(writer.out - deflater->output)};
}
