/* Configures and starts UCX. UCX reads its own variables and files; Ferry adds what its promises
 * need, some defaults, and what the [ucx] settings say. */
#include "transport.h"

#include <stdlib.h>
#include <string.h>
#include <ucs/config/global_opts.h>
#include <ucs/config/parser.h>

enum { NAMES_BYTES = 1024, SURELY_EAGER_BYTES = 1024 };

/* Over these a peer copies this rank's memory by itself, even after a failed call has returned. */
static const char unsafe_transports[] = "cma,knem,xpmem";

/* What the context is asked for. All but the first depend on what UCX finds. */
typedef struct {
    const char *interfaces;
    bool has_tcp, has_sysv; /* UCX warns of a key for a transport that is not in use */
    bool has_rdma, wakes;
    char shunned[NAMES_BYTES]; /* it also warns of leaving out one that it lacks */
    char devices[NAMES_BYTES]; /* or "" for UCX's choice */
} context_plan;

/* Each holds unless the user has set its key or the other. */
static const struct {
    const char *key, *value, *other;
} defaults[] = {
    /* A killed rank leaves no file in /dev/shm. */
    {"ALLOC_PRIO", "md:sysv,huge,thp,mmap,heap", NULL},
    /* Endpoints that survive a peer's death would otherwise shun shared memory. */
    {"MM_ERROR_HANDLING", "y", "SYSV_ERROR_HANDLING"},
    /* Messages of up to 8 KiB lie in the queue itself, which saves a miss on either side. */
    {"MM_FIFO_ELEM_SIZE", "8256", "SYSV_FIFO_ELEM_SIZE"},
    /* A connect() over a cut link would otherwise hold the rank for minutes. */
    {"TCP_CONN_NB", "y", NULL},
    /* UCX crashes on an event for a connection that an earlier one of the same batch has closed. */
    {"TCP_MAX_POLL", "1", NULL},
    /* Endpoints that handle errors send over TCP in pieces, at a system call each. */
    {"TCP_TX_SEG_SIZE", "128K", "TCP_RX_SEG_SIZE"},
    {"TCP_RX_SEG_SIZE", "512K", "TCP_TX_SEG_SIZE"},
    /* An unexpected message then takes twice its length at most, and not a whole piece. */
    {"RX_MPOOL_SIZES", "64,256,512,1kb,2kb,4kb,8kb,16kb,32kb,64kb,128kb", "TCP_RX_SEG_SIZE"},
};

/* Asks UCX's parser, which looks in the environment and in every ucx.conf. The call's form changed
 * in 1.15, and the UCX that runs may not be the one that this was built with. */
static bool user_has_set(const char *key)
{
    typedef ucs_status_t old_form(void *, ucs_config_field_t *, const char *, const char *, int);
    typedef ucs_status_t new_form(void *, ucs_config_global_list_entry_t *, const char *, int);
    void (*volatile fill)(void) = (void (*)(void))ucs_config_parser_fill_opts;

    char *value = NULL;
    ucs_config_field_t fields[2] = {{key, "", "", 0, UCS_CONFIG_TYPE_STRING}};
    /* The second entry is room for the fields of later releases. */
    ucs_config_global_list_entry_t table[2] = {
        {.name = "", .prefix = "", .table = fields, .size = sizeof value}};
    if (!key)
        return false;
    /* NOLINTBEGIN(clang-analyzer-core.CallAndMessage): it knows only the header's form */
    const ucs_status_t status = release_is_before(15)
                                    ? ((old_form *)fill)(&value, fields, "UCX_", NULL, 0)
                                    : ((new_form *)fill)(&value, table, "UCX_", 0);
    /* NOLINTEND(clang-analyzer-core.CallAndMessage) */
    if (status != UCS_OK)
        return false;
    const bool is_set = value[0] != '\0';
    ucs_config_parser_release_opts(&value, fields);
    return is_set;
}

/* Merely loading UCX's cma module lets every process of the user trace this one. */
static void leave_cma_unloaded(void)
{
    if (!user_has_set("MODULES"))
        (void)ucs_global_opts_set_value("MODULES", "^cma");
}

static bool is_listed(const char *name, const char *list)
{
    const size_t length = strlen(name);
    for (const char *at = list; length > 0 && (at = strstr(at, name)); at++)
        if ((at == list || at[-1] == ',') && (at[length] == ',' || at[length] == '\0'))
            return true;
    return false;
}

static void add_name(char list[NAMES_BYTES], const char *name)
{
    const size_t length = strlen(list);
    if (!is_listed(name, list))
        (void)snprintf(list + length, NAMES_BYTES - length, "%s%s", length ? "," : "", name);
}

static ucs_status_t set(const transport *t, ucp_config_t *config, const char *key,
                        const char *value)
{
    t->core->log(t->instance, FERRY_LOG_DEBUG, "sets UCX_%s=%s", key, value);
    /* Before 1.17 UCX knows TCP's keys only without their prefix, and since then only with it. */
    const bool is_bare = strncmp(key, "TCP_", 4) == 0 && release_is_before(17);
    return ucp_config_modify(config, is_bare ? key + 4 : key, value);
}

static void print_config(void *config, FILE *stream)
{
    ucp_config_print(config, stream, "", UCS_CONFIG_PRINT_CONFIG);
}

/* posix fills each file before it unlinks it, which a killed rank would leave. So it is used only
 * if it is asked for by its own name. */
static ucs_status_t restrict_transports(const transport *t, const context_plan *plan,
                                        ucp_config_t *config)
{
    static const char key[] = "\nUCX_TLS=";
    char *const text = printed(print_config, config);
    char *given = text ? strstr(text, key) : NULL;
    if (!given) {
        free(text);
        return UCS_ERR_NO_MEMORY;
    }
    given += strlen(key);
    given[strcspn(given, "\n")] = '\0';

    char wanted[NAMES_BYTES] = "";
    if (given[0] == '^' || strcmp(given, "all") == 0)
        (void)snprintf(wanted, sizeof wanted, "^%.64s%s%s", plan->shunned,
                       given[0] == '^' ? "," : "", given[0] == '^' ? given + 1 : "");
    else
        for (const char *name = NULL; (name = strsep(&given, ","));)
            if (!is_listed(name + (name[0] == '\\'), unsafe_transports))
                add_name(wanted, is_listed(name, "sm,shm,mm") ? "sysv" : name);
    free(text);
    return set(t, config, "TLS", wanted[0] ? wanted : "self");
}

static ucs_status_t configure(const transport *t, const context_plan *plan, ucp_config_t *config)
{
    /* A receive that the adapter matches cannot be cancelled on the spot. */
    ucs_status_t status = set(t, config, "TM_THRESH", "inf");
    for (size_t i = 0; i < sizeof defaults / sizeof *defaults && status == UCS_OK; i++) {
        const char *const key = defaults[i].key;
        if ((plan->has_tcp || strncmp(key, "TCP_", 4) != 0) &&
            (plan->has_sysv || strncmp(key, "MM_", 3) != 0) && !user_has_set(key) &&
            !user_has_set(defaults[i].other))
            status = set(t, config, key, defaults[i].value);
    }
    /* TCP pins nothing, so sending from the program's buffer pays sooner than UCX reckons. */
    if (status == UCS_OK && !plan->has_rdma && !user_has_set("ZCOPY_THRESH"))
        status = set(t, config, "ZCOPY_THRESH", "32K");
    const char *const transports = t->instance->settings[SETTING_TRANSPORTS].text;
    if (status == UCS_OK && transports[0])
        status = ucp_config_modify(config, "TLS", transports);
    if (status == UCS_OK && plan->devices[0])
        status = set(t, config, "NET_DEVICES", plan->devices);
    return status == UCS_OK ? restrict_transports(t, plan, config) : status;
}

/* UCX's newer protocols, the default since 1.16, have no atomics for an endpoint that survives its
 * peer's death. With them an atomic access fails or never ends. */
static bool has_older_protocols(ucp_config_t *config)
{
    char *const text = printed(print_config, config);
    const bool has = text && strstr(text, "\nUCX_PROTO_ENABLE=n");
    free(text);
    return has;
}

static ucs_status_t make_context(transport *t, const context_plan *plan)
{
    const ucp_params_t wanted = {
        .field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS,
        .features = UCP_FEATURE_TAG | UCP_FEATURE_RMA | UCP_FEATURE_AMO32 | UCP_FEATURE_AMO64 |
                    (plan->wakes ? UCP_FEATURE_WAKEUP : 0),
        .estimated_num_eps = (size_t)t->instance->peer_count,
    };
    ucp_config_t *config = NULL;
    ucs_status_t status = ucp_config_read(NULL, NULL, &config);
    if (status != UCS_OK)
        return status;
    t->has_atomics = has_older_protocols(config);
    status = configure(t, plan, config);
    if (status == UCS_OK)
        status = ucp_init(&wanted, config, &t->context);
    ucp_config_release(config);
    return status;
}

static void print_context(void *context, FILE *stream)
{
    ucp_context_print_info(context, stream);
}

/* Fits the plan to the context's resources, each a line "# resource 1 : md 1 ... tcp/eth0", and
 * returns whether it has changed. UCX passes over a transport that cannot wake the worker, so with
 * the srd of AWS's EFA it would take TCP in silence. */
static bool revise(transport *t, context_plan *plan, char *resources)
{
    const bool may_choose =
        plan->interfaces[0] && !plan->devices[0] && !user_has_set("NET_DEVICES");
    char kept[NAMES_BYTES] = "";
    bool drops = false;
    bool shuns = false;
    plan->has_tcp = plan->has_sysv = false;
    for (char *line = NULL; (line = strsep(&resources, "\n"));) {
        char *device = strstr(line, " resource ") ? strrchr(line, ' ') + 1 : NULL;
        const char *const name = strsep(&device, "/");
        if (!name || !device)
            continue;
        if (is_listed(name, unsafe_transports)) {
            add_name(plan->shunned, name);
            shuns = true;
            continue;
        }
        const bool is_tcp = strcmp(name, "tcp") == 0;
        const bool is_usable = !is_tcp || !may_choose || is_listed(device, plan->interfaces);
        drops |= !is_usable;
        plan->has_tcp |= is_tcp && is_usable;
        plan->has_sysv |= is_listed(name, "sysv,posix");
        plan->wakes &= strcmp(name, "srd") != 0;
        if (is_usable && !is_listed(name, "self,sysv,posix") && !strstr(name, "_copy") &&
            !strstr(name, "_ipc")) {
            add_name(kept, device);
            plan->has_rdma |= !is_tcp;
        }
    }
    (void)snprintf(t->devices, sizeof t->devices, "%.255s", kept[0] ? kept : "no network device");
    if (drops)
        (void)snprintf(plan->devices, sizeof plan->devices, "%s",
                       kept[0] ? kept : plan->interfaces);
    return drops || shuns || !plan->has_tcp || !plan->has_sysv || plan->has_rdma || !plan->wakes;
}

/* Only a context tells which transports and devices there are, so a second may have to follow. */
static ucs_status_t make_fitting_context(transport *t, context_plan *plan)
{
    const ucs_status_t status = make_context(t, plan);
    if (status != UCS_OK)
        return status;
    char *const resources = printed(print_context, t->context);
    if (!resources)
        return UCS_ERR_NO_MEMORY;
    const bool has_changed = revise(t, plan, resources);
    free(resources);
    if (!has_changed)
        return UCS_OK;
    ucp_cleanup(t->context);
    t->context = NULL;
    return make_context(t, plan);
}

ferry_status config_start_ucx(transport *t, const char *interfaces)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const ucp_worker_params_t wanted = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                        .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    context_plan plan = {.interfaces = interfaces,
                         .has_tcp = true,
                         .has_sysv = true,
                         .wakes = true,
                         .shunned = "posix"};
    (void)snprintf(plan.devices, sizeof plan.devices, "%s",
                   t->instance->settings[SETTING_DEVICES].text);

    log_scope scope;
    log_begin(&scope, t, FERRY_LOG_WARNING);
    pthread_once(&once, leave_cma_unloaded);
    t->eager_bytes = user_has_set("RNDV_THRESH") ? 0 : SURELY_EAGER_BYTES;
    t->event_descriptor = -1;
    ucs_status_t status = make_fitting_context(t, &plan);
    if (status == UCS_OK)
        status = ucp_worker_create(t->context, &wanted, &t->worker);
    if (status == UCS_OK && plan.wakes)
        status = ucp_worker_get_efd(t->worker, &t->event_descriptor);
    log_end();

    if (status == UCS_ERR_NO_DEVICE || status == UCS_ERR_INVALID_PARAM)
        return t->core->error(FERRY_ERR_CONFIG,
                              "UCX cannot start: %s%s; check ucx.transports, ucx.devices and the "
                              "UCX_ variables against `ucx_info -d`",
                              ucs_status_string(status), scope.first_error);
    if (status != UCS_OK)
        return error_from_ucx(t, "start", status, scope.first_error);
    t->core->log(t->instance, FERRY_LOG_INFO, "UCX %s on %s%s", ucp_get_version_string(),
                 t->devices, plan.wakes ? "" : ", without wake-ups");
    return FERRY_OK;
}
