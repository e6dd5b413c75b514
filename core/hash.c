#include "core/hash.h"

#include <string.h>

uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t size)
{
    /* Four independent chains keep the multiplier busy. */
    uint64_t chains[4] = {seed, 1, 2, size};
    for (size_t done = 0; done < size; done += sizeof chains) {
        uint64_t words[4] = {0};
        if (likely(size - done >= sizeof words))
            memcpy(words, (const char *)bytes + done, sizeof words);
        else
            memcpy(words, (const char *)bytes + done, size - done);
        for (int i = 0; i < 4; i++)
            chains[i] = hash_word(chains[i], words[i]);
    }
    return hash_word(hash_word(hash_word(hash_word(0, chains[0]), chains[1]), chains[2]), chains[3]);
}

uint64_t hash_text(uint64_t seed, const char *text)
{
    return hash_bytes(seed, text, text ? strlen(text) : 0);
}
