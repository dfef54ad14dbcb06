/* Finds the ranks through PMIx, which Open MPI's mpirun and srun --mpi=pmix serve. */
#include <ferry/plugin.h>

#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>
#include <unistd.h>

#include <pmix.h>

#define SECOND INT64_C(1000000000)

/* The connection is made once and lasts as long as the process. The core makes one launched world
 * at a time, so only the fence's outcome, which PMIx's own thread writes, needs the mutex. */
static struct {
    const ferry_services *core;
    pid_t owner; /* 0 until it is made */
    pmix_proc_t self;
    int size;
    uint64_t round;
    bool broken; /* an exchange was cut short, and the ranks are out of step */
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    bool fenced;
    pmix_status_t outcome;
} client = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static ferry_status failure(const char *call, pmix_status_t cause)
{
    ferry_status status = FERRY_ERR_TRANSPORT;
    if (cause == PMIX_ERR_NOMEM || cause == PMIX_ERR_OUT_OF_RESOURCE)
        status = FERRY_ERR_RESOURCE;
    else if (cause == PMIX_ERR_TIMEOUT)
        status = FERRY_ERR_TIMEOUT;
    else if (cause == PMIX_ERR_UNREACH || cause == PMIX_ERR_PROC_ABORTED ||
             cause == PMIX_ERR_PARTIAL_SUCCESS)
        status = FERRY_ERR_PEER_LOST;
    return client.core->error(status, "start-up: %s failed (%s); see what the launcher reports",
                              call, PMIx_Error_string(cause));
}

static pmix_proc_t member(pmix_rank_t rank)
{
    pmix_proc_t process = client.self;
    process.rank = rank;
    return process;
}

static void release(pmix_value_t *value)
{
    PMIX_VALUE_RELEASE(value);
}

static void on_fence(pmix_status_t outcome, void *unused)
{
    (void)unused;
    (void)pthread_mutex_lock(&client.mutex);
    client.fenced = true;
    client.outcome = outcome;
    (void)pthread_cond_signal(&client.changed);
    (void)pthread_mutex_unlock(&client.mutex);
}

/* Not every server honours PMIX_TIMEOUT, so the deadline is kept here. */
static bool await_fence(int64_t timeout)
{
    struct timespec until;
    (void)clock_gettime(CLOCK_MONOTONIC, &until);
    const int64_t nanoseconds = until.tv_nsec + timeout % SECOND;
    until.tv_sec += timeout / SECOND + nanoseconds / SECOND;
    until.tv_nsec = nanoseconds % SECOND;

    (void)pthread_mutex_lock(&client.mutex);
    for (int late = 0; !client.fenced && !late;)
        late = timeout ? pthread_cond_timedwait(&client.changed, &client.mutex, &until)
                       : pthread_cond_wait(&client.changed, &client.mutex);
    const bool fenced = client.fenced;
    client.fenced = false;
    (void)pthread_mutex_unlock(&client.mutex);
    return fenced;
}

static ferry_status fence(int64_t timeout)
{
    /* Static, since a fence that has timed out is still running. */
    static pmix_proc_t everyone;
    static const pmix_info_t collect = {.key = PMIX_COLLECT_DATA,
                                        .value = {.type = PMIX_BOOL, .data.flag = true}};
    everyone = member(PMIX_RANK_WILDCARD);
    const pmix_status_t started = PMIx_Fence_nb(&everyone, 1, &collect, 1, on_fence, NULL);
    if (started == PMIX_OPERATION_SUCCEEDED)
        return FERRY_OK;
    if (started != PMIX_SUCCESS)
        return failure("PMIx_Fence", started);
    /* A rank that lacks this plugin gives up at the deadline, and only it knows the cause. So it
     * gets a head start, since the launcher may end the job at the first exit. */
    if (!await_fence(timeout > 0 && timeout < INT64_MAX - SECOND ? timeout + SECOND / 4 : 0))
        return client.core->error(FERRY_ERR_TIMEOUT,
                                  "start-up: not all ranks have arrived after %g s, and PMIx does "
                                  "not say which. Each needs the pmix plugin, and says so if it "
                                  "lacks it; raise boot.timeout if ranks need longer to start",
                                  (double)timeout / (double)SECOND);
    return client.outcome == PMIX_SUCCESS ? FERRY_OK : failure("PMIx_Fence", client.outcome);
}

static ferry_status publish(const char *key, const void *mine, size_t bytes)
{
    pmix_value_t share = {.type = PMIX_BYTE_OBJECT, .data.bo = {(char *)mine, bytes}};
    pmix_status_t status = PMIx_Put(PMIX_GLOBAL, key, &share);
    if (status != PMIX_SUCCESS)
        return failure("PMIx_Put", status);
    status = PMIx_Commit();
    return status == PMIX_SUCCESS ? FERRY_OK : failure("PMIx_Commit", status);
}

static ferry_status fetch(const char *key, int rank, void *share, size_t bytes)
{
    /* The fence has brought the data. This bounds the wait for a server that has lost it. */
    static const pmix_info_t limit = {.key = PMIX_TIMEOUT,
                                      .value = {.type = PMIX_INT, .data.integer = 30}};
    const pmix_proc_t owner = member((pmix_rank_t)rank);
    pmix_value_t *value = NULL;
    const pmix_status_t status = PMIx_Get(&owner, key, &limit, 1, &value);
    if (status != PMIX_SUCCESS)
        return client.core->error(FERRY_ERR_PEER_LOST, "start-up: PMIx has nothing of rank %d (%s)",
                                  rank, PMIx_Error_string(status));
    const bool fits = value->type == PMIX_BYTE_OBJECT && value->data.bo.size == bytes;
    if (fits)
        memcpy(share, value->data.bo.bytes, bytes);
    release(value);
    if (!fits)
        return client.core->error(FERRY_ERR_MISMATCH,
                                  "start-up: rank %d did not give %zu bytes as this rank did; all "
                                  "ranks must run the same version of Ferry",
                                  rank, bytes);
    return FERRY_OK;
}

static ferry_status allgather(ferry_boot *boot, const void *mine, void *all, size_t bytes)
{
    pmix_key_t key;
    (void)snprintf(key, sizeof key, "ferry.%" PRIu64, client.round++);
    ferry_status status = publish(key, mine, bytes);
    if (status == FERRY_OK)
        status = fence(boot->timeout);
    for (int rank = 0; rank < boot->size && status == FERRY_OK; rank++)
        status = fetch(key, rank, (char *)all + (size_t)rank * bytes, bytes);
    client.broken = status != FERRY_OK;
    return status;
}

/* A launcher ends the job when a rank exits without this, as it should after a broken start-up. */
static void disconnect(void)
{
    if (client.owner == getpid() && !client.broken)
        (void)PMIx_Finalize(NULL, 0);
}

/* PMIx starts a thread, which must not take the program's signals. */
static pmix_status_t start_client(void)
{
    sigset_t all;
    sigset_t before;
    (void)sigfillset(&all);
    (void)pthread_sigmask(SIG_BLOCK, &all, &before);
    const pmix_status_t status = PMIx_Init(&client.self, NULL, 0);
    (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}

static ferry_status connect_once(void)
{
    client.owner = getpid();
    client.broken = true;
    pmix_status_t status = start_client();
    if (status != PMIX_SUCCESS)
        return client.core->error(FERRY_ERR_CONFIG,
                                  "start-up: PMIX_NAMESPACE is set, but PMIx_Init failed (%s); the "
                                  "launcher has gone, or does not match %s",
                                  PMIx_Error_string(status), PMIx_Get_version());
    const pmix_proc_t job = member(PMIX_RANK_WILDCARD);
    const pmix_key_t key = PMIX_JOB_SIZE;
    pmix_value_t *size = NULL;
    status = PMIx_Get(&job, key, NULL, 0, &size);
    if (status != PMIX_SUCCESS)
        return failure("PMIx_Get of the job's size", status);
    client.size = (int)size->data.uint32;
    release(size);

    pthread_condattr_t attributes;
    (void)pthread_condattr_init(&attributes);
    (void)pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    (void)pthread_cond_init(&client.changed, &attributes);
    (void)pthread_condattr_destroy(&attributes);
    client.broken = false;
    (void)atexit(disconnect);
    return FERRY_OK;
}

static ferry_status find_ranks(const ferry_instance *instance, ferry_boot *boot)
{
    const char *job = getenv("PMIX_NAMESPACE");
    if (instance->adopt || !job || !*job)
        return instance->core->error(FERRY_DECLINED, "no PMIx launcher started these ranks");
    client.core = instance->core;
    if (client.owner == 0) {
        const ferry_status connected = connect_once();
        if (connected != FERRY_OK)
            return connected;
    }
    if (client.owner != getpid())
        return client.core->error(FERRY_ERR_CONFIG, "start-up: a forked child cannot use its "
                                                    "parent's connection to the launcher");
    if (client.broken)
        return client.core->error(FERRY_ERR_TRANSPORT, "start-up: an earlier one broke off, and "
                                                       "PMIx cannot be used again by this process");
    boot->rank = (int)client.self.rank;
    boot->size = client.size;
    boot->allgather = allgather;
    return FERRY_OK;
}

const ferry_plugin_descriptor ferry_plugin = {
    .abi = FERRY_PLUGIN_ABI,
    .size = sizeof ferry_plugin,
    .name = "pmix",
    .kind = FERRY_PLUGIN_BOOT,
    .boot = find_ranks,
};
