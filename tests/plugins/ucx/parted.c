/* A rank of parted.sh: it waits for a message that never comes, and says how that ended. */
#include <ferry/ferry.h>

#include <stdio.h>

int main(void)
{
    int rank = 0;
    char settings[64];
    ferry_comm *world = NULL;
    (void)ferry_launcher_ranks(&rank, NULL, NULL);
    (void)snprintf(settings, sizeof settings, "host = h%d", rank);
    const ferry_options options = {.size = sizeof options, .settings = settings};
    if (ferry_init(&options, &world) != FERRY_OK || ferry_host_count(world) != ferry_size(world)) {
        printf("cannot start: %s\n", ferry_last_error());
        return 1;
    }
    printf("ready\n");
    (void)fflush(stdout);
    int lost = -1;
    const ferry_status status =
        ferry_recv(world, NULL, 0, FERRY_BYTE, (rank + 1) % ferry_size(world), 0, NULL);
    (void)ferry_comm_status(world, &lost);
    printf("%s for rank %d\n", ferry_status_name(status), lost);
    return ferry_finalize(world) != FERRY_OK;
}
