/* Makes up points in blobs whose centers are known. */
#include "points.h"

void points_generate(points *share, size_t blobs)
{
    double *value = share->values;
    for (size_t i = share->first; i < share->first + share->count; i++) {
        const size_t blob = i % blobs;
        const size_t center[GENERATED_DIMENSIONS] = {blob, blob % 2, blob % 3, blob % 5};
        for (size_t d = 0; d < GENERATED_DIMENSIONS; d++)
            *value++ = 20 * (double)center[d] + 2 * uniform(~d, i) - 1;
    }
}
