/* Works out where ranks meet: at FERRY_RENDEZVOUS, or where their launcher implies. */
#include "boot/rendezvous.h"
#include "base/error.h"
#include "base/hash.h"
#include "boot/launcher.h"
#include "boot/source.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Ports that Ferry picks lie below the kernel's ephemeral range, Kubernetes' node ports and
 * torch's own. The first is no multiple of the count, so no port maps to itself. */
enum { FIRST_PORT = 20000, PORT_COUNT = 9000, TORCH_PORT = 29500, PORTS_A_SLURM_JOB = 97 };

static ferry_status meet_on_network(rendezvous *place, const char *variable, const char *host,
                                    uint64_t number)
{
    char written[sizeof place->at.shown];
    const bool needs_brackets = strchr(host, ':') && host[0] != '[';
    (void)snprintf(written, sizeof written, needs_brackets ? "[%s]:%d" : "%s:%d", host,
                   FIRST_PORT + (int)(number % PORT_COUNT));
    if (!address_parse(written, &place->at))
        return error_set(FERRY_ERR_CONFIG, "%s is '%s', which is no host's name or address",
                         variable, host);
    return FERRY_OK;
}

/* Ranks that share a host need no port. */
static void meet_locally(rendezvous *place, uint64_t number)
{
    char written[64];
    (void)snprintf(written, sizeof written, "@ferry-%u-%016" PRIx64, (unsigned)geteuid(), number);
    (void)address_parse(written, &place->at);
}

static ferry_status read_master_port(int *port)
{
    *port = TORCH_PORT;
    return launcher_variable("MASTER_PORT") ? launcher_number("MASTER_PORT", 0, UINT16_MAX, port)
                                            : FERRY_OK;
}

/* Several of torch's ports share one of Ferry's, so the job's identity holds the port itself. */
static ferry_status locate_by_torchrun(rendezvous *place, const announcement *ranks)
{
    const char *host = launcher_variable("MASTER_ADDR");
    int port = 0;
    TRY(read_master_port(&port));
    place->job = hash_word(place->job, (uint64_t)port);
    if (!launcher_says("LOCAL_WORLD_SIZE", ranks->size))
        return meet_on_network(place, "MASTER_ADDR", host, (uint64_t)port);
    meet_locally(place, hash_word(hash_text(ranks->job, host), (uint64_t)port));
    return FERRY_OK;
}

/* Jobs that are given one address by mistake still differ in what their launcher said. */
static ferry_status locate_as_given(rendezvous *place, const announcement *ranks,
                                    const char *written)
{
    int port = 0;
    if (ranks->by == LAUNCHER_TORCHRUN) {
        TRY(read_master_port(&port));
        place->job = hash_word(place->job, (uint64_t)port);
    }
    if (address_parse(written, &place->at))
        return FERRY_OK;
    return error_set(FERRY_ERR_CONFIG,
                     "FERRY_RENDEZVOUS is '%s'; give host:port, [IPv6 address]:port or @name",
                     written);
}

static ferry_status locate_by_slurm(rendezvous *place, const announcement *ranks)
{
    int job = 0;
    int step = 0;
    TRY(launcher_number("SLURM_JOB_ID", 0, INT_MAX, &job));
    TRY(launcher_number("SLURM_STEP_ID", 0, INT_MAX, &step));
    if (launcher_says("SLURM_STEP_NUM_NODES", 1)) {
        meet_locally(place, ranks->job);
        return FERRY_OK;
    }
    const char *hosts = launcher_variable("SLURM_STEP_NODELIST");
    char host[ADDRESS_NAME_BYTES];
    if (!hosts || !slurm_first_host(hosts, host, sizeof host))
        return error_set(FERRY_ERR_CONFIG,
                         "SLURM_STEP_NODELIST is '%s', which is no list of hosts; set "
                         "FERRY_RENDEZVOUS=host:port to rank 0's host",
                         hosts ? hosts : "");
    return meet_on_network(place, "SLURM_STEP_NODELIST", host,
                           (uint64_t)job * PORTS_A_SLURM_JOB + (uint64_t)step);
}

static bool is_open_mpi_on_one_host(const announcement *ranks)
{
    return ranks->by == LAUNCHER_OPEN_MPI && launcher_variable("PMIX_NAMESPACE") &&
           launcher_says("OMPI_COMM_WORLD_LOCAL_SIZE", ranks->size);
}

/* Open MPI 4's names for jobs repeat, but not at one server's address. */
static ferry_status locate_by_open_mpi(rendezvous *place, const announcement *ranks)
{
    const char *const server = launcher_variable("PMIX_SERVER_URI2");
    meet_locally(place, hash_text(ranks->job, server ? server : ""));
    return FERRY_OK;
}

bool rendezvous_is_implied(const announcement *ranks)
{
    return launcher_is_srun(ranks) || is_open_mpi_on_one_host(ranks);
}

static ferry_status locate(rendezvous *place, const announcement *ranks)
{
    const char *written = launcher_own_variable(ranks, "FERRY_RENDEZVOUS");
    if (written)
        return locate_as_given(place, ranks, written);
    if (launcher_is_srun(ranks))
        return locate_by_slurm(place, ranks);
    if (is_open_mpi_on_one_host(ranks))
        return locate_by_open_mpi(place, ranks);
    if (launcher_variable("MASTER_ADDR"))
        return locate_by_torchrun(place, ranks);
    return error_set(FERRY_ERR_CONFIG,
                     "%s announces %d ranks, but nothing says where they meet; set "
                     "FERRY_RENDEZVOUS=host:port to rank 0's host and a free port",
                     ranks->size_variable, ranks->size);
}

ferry_status rendezvous_open(const boot_request *request, const announcement *ranks,
                             ferry_boot *boot)
{
    rendezvous place = {.job = hash_text(ranks->job, request->token),
                        .exits = launcher_own_variable(ranks, "FERRY_RUN"),
                        .log = request->log};
    TRY(locate(&place, ranks));
    boot->rank = ranks->rank;
    boot->size = ranks->size;
    log_write(request->log, FERRY_LOG_DEBUG, "start-up: rank %d of %d meets the others at %s",
              boot->rank, boot->size, place.at.shown);
    return boot->rank == 0 ? server_open(&place, boot) : client_open(&place, boot);
}
