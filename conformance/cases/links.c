/* Measuring links fills both matrices, alike on all ranks, and disturbs nothing. */
#include "suite.h"

#include <math.h>
#include <string.h>

CASE(every_pair_is_timed, .promise = 0, .host_only = true)
{
    enum { MOST = 6 }; /* their shifts make cycles of 2, 3 and 6 */
    const int size = t->size < MOST ? t->size : MOST;
    ferry_comm *comm;
    EXPECT_OK(ferry_comm_subset(t->comm, size, &comm));
    if (!comm)
        return;
    double mine[2][MOST * MOST], first[2][MOST * MOST];
    memset(mine, 0xff, sizeof mine);
    ferry_request *wildcard;
    EXPECT_OK(ferry_irecv(comm, NULL, 0, FERRY_BYTE, FERRY_ANY_SOURCE, FERRY_ANY_TAG, &wildcard));
    EXPECT_STATUS(ferry_measure_links(comm, 1, NULL, mine[1]), FERRY_ERR_ARGUMENT);
    EXPECT_OK(ferry_measure_links(comm, 20000, mine[0], mine[1]));
    EXPECT_OK(ferry_cancel(&wildcard));

    for (int matrix = 0; matrix < 2; matrix++) {
        for (int cell = 0; cell < size * size; cell++) {
            const double value = mine[matrix][cell];
            EXPECT(cell / size == cell % size ? value == 0 : value > 0 && isfinite(value));
        }
    }
    memcpy(first, mine, sizeof mine);
    EXPECT_OK(ferry_bcast(comm, first, sizeof first, FERRY_BYTE, 0));
    EXPECT(memcmp(first, mine, sizeof mine) == 0);
    EXPECT_OK(ferry_comm_free(comm));
}
