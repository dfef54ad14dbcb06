/* A program of another project: it sums over its ranks, and says what it ran on. */
#include <ferry/ferry.h>

#include <stdio.h>

int main(void)
{
    ferry_comm *world = NULL;
    double sum = 0;
    ferry_status status = ferry_init(NULL, &world);
    const double mine = ferry_rank(world) + 1;
    if (status == FERRY_OK)
        status = ferry_allreduce(world, &mine, &sum, 1, FERRY_TYPE_OF(&sum), FERRY_SUM);
    if (status != FERRY_OK) {
        fprintf(stderr, "%s\n", ferry_last_error());
        return 1;
    }
    if (ferry_rank(world) == 0)
        printf("%d ranks on %s: %g\n", ferry_size(world), ferry_backend(world), sum);
    return ferry_finalize(world) != FERRY_OK;
}
