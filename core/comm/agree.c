/* Checks that the ranks have equal values of the settings that are declared `agreed`. */
#include "comm/agree.h"

#include "base/error.h"
#include "base/hash.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    uint64_t hash;
    int32_t world_rank;
    char text[116];
} opinion;

static uint64_t hash_value(uint64_t hash, const settings_section *section, size_t index)
{
    const ferry_value *const value = &section->values[index];
    uint64_t bits = 0;
    memcpy(&bits, &value->real, sizeof bits);
    return section->declarations[index].type == FERRY_SETTING_REAL ? hash_word(hash, bits)
                                                                   : hash_text(hash, value->text);
}

uint64_t agree_token(uint64_t token, const settings_section *section)
{
    for (size_t i = 0; section && i < section->count; i++)
        if (section->declarations[i].agreed)
            token = hash_value(token, section, i);
    return token;
}

static ferry_status compare(bootstrap_group *all, const settings_section *section, size_t index,
                            opinion *opinions)
{
    opinion mine = {.hash = hash_value(0, section, index), .world_rank = all->world->rank};
    (void)snprintf(mine.text, sizeof mine.text, "%s", section->values[index].text);
    TRY(bootstrap_allgather(all, &mine, opinions, sizeof mine));
    for (int rank = 1; rank < all->size; rank++)
        if (opinions[rank].hash != opinions[0].hash)
            return error_set(FERRY_ERR_MISMATCH,
                             "the setting %s%s%s is '%s' on rank %d but '%s' on rank %d: give all "
                             "ranks the same value",
                             section->name, *section->name ? "." : "",
                             section->declarations[index].name, opinions[0].text,
                             opinions[0].world_rank, opinions[rank].text,
                             opinions[rank].world_rank);
    return FERRY_OK;
}

ferry_status agree_explain(bootstrap_group *all, const settings_section *section)
{
    /* Ranks whose declarations differ would not even make the same exchanges below. */
    uint64_t names = 0;
    for (size_t i = 0; section && i < section->count; i++)
        if (section->declarations[i].agreed)
            names = hash_text(names, section->declarations[i].name);
    opinion *const opinions = calloc((size_t)all->size, sizeof *opinions);
    ferry_status status =
        bootstrap_vote(all, opinions ? FERRY_OK : error_memory("comparing settings"), names);
    if (status == FERRY_OK && !all->same_tokens)
        status = error_set(FERRY_ERR_MISMATCH, "the ranks have different releases of Ferry or of a "
                                               "plugin: install the same on all hosts");
    for (size_t i = 0; opinions && status == FERRY_OK && section && i < section->count; i++)
        if (section->declarations[i].agreed)
            status = compare(all, section, i, opinions);
    free(opinions);
    return status;
}
