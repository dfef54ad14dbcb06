/* Programs that lean on a few MB of buffering run, however short their messages are. */
#include "harness.h"

enum { MESSAGES = 400000 };

int main(void)
{
    ferry_comm *world;
    CHECK_OK(ferry_init(NULL, &world));
    const int other = !ferry_rank(world);
    for (int32_t i = 0; i < MESSAGES; i++)
        CHECK_OK(ferry_send(world, &i, 1, FERRY_INT32, other, 0));
    for (int32_t i = 0, got = -1; i < MESSAGES; i++) {
        CHECK_OK(ferry_recv(world, &got, 1, FERRY_INT32, other, 0, NULL));
        CHECK_EQUAL(got, i);
    }
    CHECK_OK(ferry_finalize(world));
}
