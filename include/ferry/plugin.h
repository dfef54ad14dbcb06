/* Ferry's interface for plugins, and the reference manual for their authors.
 *
 * A plugin is a shared object, libferry-NAME.so, that exports one symbol: the descriptor
 * `ferry_plugin`. examples/socket is a whole transport to copy.
 *
 *   - An instance is a plugin opened on a set of ranks, its peers. A view is one communicator as an
 *     instance sees it: first the one it was opened for, then those split from that.
 *   - A plugin needs no locks: the core orders all calls on a world. Two worlds may be called at
 *     once, so keep state in the instance and not in globals.
 *   - No slot waits, except in the core's allgather(). The core decides when to spin and sleep.
 *   - A slot that starts a task returns FERRY_OK (done), FERRY_AGAIN (pending), FERRY_DECLINED, or
 *     an error from the core's error(). A pending task is completed exactly once, which may happen
 *     before the slot returns.
 *   - A plugin that makes calls of ferry.h, such as ferry_type_size(), links libferry.
 *   - ferry_setting, ferry_value, ferry_task, ferry_envelope, ferry_failure, ferry_early,
 *     ferry_group_entry and ferry_device_memory keep their sizes. The other structs may grow at
 *     their ends, and a release that grows one also grows ferry_services: so core->size tells a
 *     plugin which fields the running core has. */
#ifndef FERRY_PLUGIN_H
#define FERRY_PLUGIN_H

#include <ferry/ferry.h>

#include <pthread.h>
#include <sys/uio.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The loader refuses a plugin built for another value. */
#define FERRY_PLUGIN_ABI 1

/* "Not for me": the core asks the next plugin, and at last does the work itself. A slot
 * that returns FERRY_ERR_UNSUPPORTED thus declines, and does not fail. */
#define FERRY_DECLINED FERRY_ERR_UNSUPPORTED

typedef struct ferry_services ferry_services;

/* ---- Settings ------------------------------------------------------------------------------- */

typedef enum {
    FERRY_SETTING_TEXT,
    FERRY_SETTING_SWITCH,   /* on or off: 1 or 0 */
    FERRY_SETTING_INTEGER,  /* 0 or more */
    FERRY_SETTING_BYTES,    /* 4096, 64K, 1 MiB */
    FERRY_SETTING_DURATION, /* 30s, 500ms, off: nanoseconds, 0 for off */
    FERRY_SETTING_CHOICE,   /* one of `choices`: its position there */
    FERRY_SETTING_REAL      /* finite, and 0 or more */
} ferry_setting_type;

/* Declares NAME.name, which users write under [NAME] in a file, or as FERRY_NAME_NAME. */
typedef struct {
    const char *name;
    const char *default_value;
    const char *help;
    const char *choices; /* "auto|on|off" */
    ferry_setting_type type;
    bool agreed; /* ranks that differ in it get FERRY_ERR_MISMATCH before the plugin opens */
    uint64_t reserved[2]; /* 0 */
} ferry_setting;

typedef struct {
    const char *text; /* of every type */
    int64_t number;
    double real;
} ferry_value;

/* ---- Instances and views -------------------------------------------------------------------- */

typedef struct {
    const ferry_services *core;
    void *state;                 /* the plugin's, from open() on */
    const ferry_value *settings; /* in the order declared */
    int peer, peer_count;        /* this rank among the peers */
    const int *world_ranks;      /* of each peer, for use in error messages */
    int64_t timeout;             /* the world's, in nanoseconds, or 0 */
    bool reproducible;           /* reductions must give the bits of the core's reduce() */
    bool threads;                /* some ranks of the world share a process */
    const void *adopt;           /* from the program's options, while the world is being made */
    /* The level that the program asked for; under `progress = thread`, SERIALIZED at least. The
     * world's open() may lower it. */
    ferry_thread_level thread_level;
} ferry_instance;

typedef struct {
    ferry_instance *instance;
    void *state;      /* the plugin's, from attach() on */
    int rank, size;   /* in the communicator */
    const int *peers; /* each rank as a peer of the instance */
    const int *hosts; /* each rank's host, from 0 to host_count - 1 */
    int host_count;
    /* For a device plugin alone. `host` is a private duplicate of the host communicator, on which
     * the slots may make the calls of ferry.h: progress only those that never block, wait and
     * abort none. While such a call waits, the core may call progress, wait and abort. */
    ferry_comm *host;
    void *stream;
    bool direct; /* set by attach(): the answer of ferry_comm_is_direct() */
    /* A plugin that could only stage this communicator's calls through the host may decline, so
     * that the next is asked. If no plugin serves every call, it is asked again with this set, and
     * then only stages. */
    bool last_resort;
} ferry_view;

/* ---- Tasks ---------------------------------------------------------------------------------- */

enum { FERRY_ROOM_BYTES = 192 };

/* The head of every piece of work. It stays in place, and its view alive, until it is complete. */
typedef struct {
    ferry_view *view;
    void *room; /* FERRY_ROOM_BYTES for the plugin, aligned for any type, not cleared */
} ferry_task;

/* A context is below 2^FERRY_CONTEXT_BITS. The receiver chose it for one communicator and one kind
 * of traffic, and context % FERRY_TRAFFIC_KINDS is that kind: 0 for the program's own messages. The
 * kinds below FERRY_UNLIMITED_KINDS can pile up at a slow receiver, so their senders are held back:
 * see FERRY_HOLDS_SENDERS_BACK. The core never uses the last kind, which is for a plugin's own.
 * Ranks are below 2^FERRY_RANK_BITS, so that a whole envelope fits in 64 bits. */
enum {
    FERRY_CONTEXT_BITS = 24,
    FERRY_RANK_BITS = 21,
    FERRY_TAG_BITS = 19,
    FERRY_TRAFFIC_KINDS = 8,
    FERRY_UNLIMITED_KINDS = 4
};

/* What a message is matched by. A receive may have FERRY_ANY_SOURCE and FERRY_ANY_TAG. */
typedef struct {
    uint32_t context;
    int source; /* the sender's rank in the communicator */
    int tag;
} ferry_envelope;

/* A send, a receive or a probe. */
typedef struct {
    ferry_task task;
    void *buffer; /* a send only reads it */
    size_t bytes; /* a send's length, a receive's capacity */
    ferry_envelope envelope;
    int rank; /* the other side in the communicator (maybe this rank), or FERRY_ANY_SOURCE */
    int peer; /* the same as a peer of the instance */
    bool synchronous; /* the send is complete only once a receive has matched it */
    bool awaited;     /* the caller waits from its start, so progress() is called until it ends */
    /* A receive or probe ends with the message's own source and tag in `envelope` and its whole
     * length here. Where that is above `bytes`, the core reports the truncation. */
    size_t length;
} ferry_transfer;

/* Whether a send or receive is a group's. A plugin that passes messages on without their contexts
 * must keep these apart from the others. */
enum { FERRY_CONTEXTS_A_COMM = 64, FERRY_GROUP_CONTEXT = 16 };
static inline bool ferry_is_grouped(const ferry_transfer *transfer)
{
    return transfer->envelope.context % FERRY_CONTEXTS_A_COMM == FERRY_GROUP_CONTEXT;
}

/* One send or receive of a group. Its other side must have the same length and tag. */
typedef struct {
    void *buffer; /* a send only reads it */
    size_t bytes; /* may be 0 */
    int rank;     /* the other side in the communicator; may be this rank */
    int tag;
    bool sends;
} ferry_group_entry;

typedef enum { FERRY_BLOCKING, FERRY_NONBLOCKING, FERRY_PERSISTENT } ferry_form;

/* A collective, with its arguments checked and named as in ferry.h. A bcast has in == out. Pointers
 * that this rank does not need are NULL. Offsets are never NULL where their counts are not. */
typedef struct {
    ferry_task task;
    ferry_collective collective;
    ferry_form form;
    ferry_type type; /* FERRY_BYTE for a barrier */
    ferry_op op;     /* 0 where there is none */
    int root;        /* 0 where there is none */
    size_t element_bytes;
    size_t count; /* where shares differ, this rank's; 0 in an alltoallv */
    const void *in;
    void *out;
    const size_t *in_counts, *in_offsets;   /* scatterv, reduce_scatterv, alltoallv */
    const size_t *out_counts, *out_offsets; /* gatherv, allgatherv, alltoallv */
    ferry_op_function function;             /* of a user operation, else NULL */
    void *function_context;
    uint64_t sequence;  /* counts the communicator's collectives from 1 */
    uint64_t signature; /* a hash of all that must be equal on all ranks, the sequence included */
    char op_name[FERRY_OP_NAME_MAX + 1]; /* of a user operation, else "" */
} ferry_call;

/* One rank's part of a window. */
typedef struct {
    ferry_view *view;
    size_t bytes;
    void *base;  /* set by window_create() */
    void *state; /* the plugin's */
    /* Set while the window is made, on all ranks or none, if fetch_op() and compare_swap() work. */
    bool has_atomics;
} ferry_region;

/* A put or a get, within bounds and not empty; an atomic access; a download or an upload; or a
 * flush, which has only a region. */
typedef struct {
    ferry_task task;
    ferry_region *region;
    void *buffer; /* a put only reads it */
    size_t bytes, offset;
    int rank; /* in the communicator; may be this rank */
    /* Of an atomic access alone. */
    ferry_op op;
    uint64_t operand, expected;
} ferry_access;

enum { FERRY_PART_LOCK_BYTES = 256 };

/* ---- Failure, sleep and start-up ------------------------------------------------------------ */

/* Why a world failed. It holds no pointers, so it can be sent as it is. */
typedef struct {
    ferry_status status;
    int rank; /* the world rank concerned, or -1 */
    char text[504];
} ferry_failure;

/* What ends a sleep. The core presets both to -1, for "none". */
typedef struct {
    int descriptor;      /* becoming readable */
    int64_t nanoseconds; /* passing */
} ferry_wakeup;

/* The core's failure detector: see detector_open(). */
typedef struct ferry_detector ferry_detector;

/* What a transport asks of it. Unnamed fields are 0. */
typedef struct {
    const char *interface;     /* the IP interface at which this rank is dialed, or "" for any */
    int64_t link_timeout;      /* nanoseconds of silence after which a host is lost, or 0 */
    const char *setting_names; /* a constant, for errors: where the user sets those two */
    /* Equal on all ranks. The transport's close() waits for detector_outcome(), so a rank that ends
     * sooner is lost even if it has called ferry_finalize(). */
    bool stays;
    /* Set by the core: this host's interfaces that reach all the others, as "eth0,ib0". It is ""
     * if all ranks share one network stack. */
    char usable[256];
    uint64_t reserved[4];
} ferry_detector_terms;

/* How the ranks of a new world find each other. */
typedef struct ferry_boot ferry_boot;
struct ferry_boot {
    int rank, size;
    void *state;
    /* Every rank gives the same number of bytes, 1 or more, and gets everyone's in rank order.
     * Past `timeout` it fails, and if it can it names the ranks that are missing. */
    ferry_status (*allgather)(ferry_boot *boot, const void *mine, void *all, size_t bytes);
    /* Called once, when the world is made or has failed to be. May be NULL. */
    void (*close)(ferry_boot *boot);
    /* Preset by the core. */
    int64_t timeout; /* nanoseconds, or 0 for none */
    bool may_start;  /* boot.plugins names it with no condition, so it may start its library */
};

/* ---- What the core does for a plugin -------------------------------------------------------- */

typedef enum {
    FERRY_LOG_ERROR,
    FERRY_LOG_WARNING,
    FERRY_LOG_INFO,
    FERRY_LOG_DEBUG
} ferry_log_level;

/* An unexpected message: one that came before its receive. The plugin owns it, usually as the head
 * of a struct that also holds the data. */
typedef struct {
    ferry_envelope envelope;
    size_t length;
    void *links[16]; /* the core's */
} ferry_early;

/* An instance's byte streams, one to each peer and one from it, this rank included. The plugin
 * moves the bytes, in order and without loss, by these two functions. Each moves what it can
 * without waiting, and returns how many bytes that was. A stream that has ended or broken moves
 * none, and the reading side calls lost(). */
typedef size_t (*ferry_stream_write)(ferry_instance *instance, int peer, const struct iovec *parts,
                                     int part_count);
typedef size_t (*ferry_stream_read)(ferry_instance *instance, int peer, void *buffer, size_t bytes);

/* Goes on with a call whose iallgather() has ended, and answers as a slot does, but may not
 * decline. `all` has each rank's bytes, aligned for any type, until it returns. */
typedef ferry_status (*ferry_gathered)(ferry_call *call, const void *const *all);

#define FERRY_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

struct ferry_services {
    size_t size; /* of this table in the running core */

    /* Records why the calling slot fails or declines, and returns `status`. */
    ferry_status (*error)(ferry_status status, const char *format, ...) FERRY_PRINTF(2);
    void (*log)(const ferry_instance *instance, ferry_log_level level, const char *format, ...)
        FERRY_PRINTF(3);

    /* The name of the host that a rank of the view is on. */
    const char *(*host_name)(const ferry_view *view, int rank);
    /* For open(), attach() and window_create() alone: every rank gives the same number of bytes and
     * gets everyone's; with 0 bytes it is a barrier. If another rank's slot has returned, it fails
     * with that rank's reason, so a slot may give up at any point: then return its status. While it
     * waits, instances that serve other communicators are called as usual. */
    ferry_status (*allgather)(ferry_view *view, const void *mine, void *all, size_t bytes);

    /* Ends a pending task. An error, from error(), fails the world; so does a second end. */
    void (*complete)(ferry_task *task, ferry_status status);
    /* A peer can no longer be reached, and all that came from it has been handed on. It fails the
     * world, unless that peer has finalized. */
    void (*lost)(ferry_instance *instance, int peer, const char *reason);
    /* For a plugin with announce(): a peer has finalized, and all that it sent has been handed on.
     * The core fails the world if a transfer still waits for it. */
    void (*left)(ferry_instance *instance, int peer);
    /* Fails the world. The core calls abort() later, never from in here. */
    void (*fail)(ferry_instance *instance, const ferry_failure *failure);
    /* Fails the world because `call` differs from rank `rank`'s, of which only the fields that are
     * not pointers are read. */
    void (*mismatch)(const ferry_call *call, int rank, const ferry_call *theirs);
    /* Whether this rank has no work pending on any plugin, apart from a task that is starting. */
    bool (*idle)(const ferry_instance *instance);

    /* The matching queue, for a transport that only moves bytes. No entry fails, and each takes
     * constant time. Those that give a receive its message set its envelope and length. */
    /* A message has come: takes out the oldest receive that it matches, or returns NULL. */
    ferry_transfer *(*match)(ferry_instance *instance, const ferry_envelope *envelope,
                             size_t length);
    /* No receive matched: queues the message, with its envelope and length filled in. */
    void (*keep)(ferry_instance *instance, ferry_early *early);
    /* For irecv(): takes out the oldest message that matches, or queues the receive and returns
     * NULL. */
    ferry_early *(*post)(ferry_transfer *receive);
    /* These two can serve as probe() and cancel(). */
    bool (*peek)(ferry_transfer *probe);
    bool (*withdraw)(ferry_transfer *receive);
    /* For close(): takes out any message that was never received, or returns NULL. */
    ferry_early *(*leftover)(ferry_instance *instance);

    /* Combines `count` elements of n inputs, given in rank order, with the call's type and
     * operation, in the order that `reproducible` promises. `out` may be one of the inputs. It
     * fails only for lack of memory. */
    ferry_status (*reduce)(const ferry_call *call, const void *const *inputs, int n, void *out,
                           size_t count);

    /* For an offload plugin, whose ranks must swap something for each call, such as the addresses
     * of its buffers. Every rank gives the same number of bytes, once a call, and the
     * communicator's transport carries a copy. Unless the world fails, `then` follows, maybe at
     * once. Returns FERRY_AGAIN or an error, for the call's slot to return. It may allocate, which
     * a plan should not. */
    ferry_status (*iallgather)(ferry_call *call, const void *mine, size_t bytes,
                               ferry_gathered then);

    /* Messages on byte streams, for a transport that has no messages of its own. The core frames
     * and queues them, and works the matching queue. It holds a long message back until that has a
     * receive, and keeps any number of short ones that come early. The room of these tasks is the
     * core's, and the plugin never completes them. */
    /* For open(). It fails only for lack of memory, and the core frees them after close(). */
    ferry_status (*streams_open)(ferry_instance *instance, ferry_stream_write write,
                                 ferry_stream_read read);
    /* These three can serve as isend(), irecv() and progress(). The last writes what is queued, and
     * reads up to one frame from each peer: so more may be left when it returns true. */
    ferry_status (*streams_send)(ferry_transfer *send);
    ferry_status (*streams_receive)(ferry_transfer *receive);
    bool (*streams_progress)(ferry_instance *instance);
    /* For close() and wait(): whether bytes for this peer have yet to be written. Those for a lost
     * peer stay for ever. */
    bool (*streams_queued)(const ferry_instance *instance, int peer);

    /* Nanoseconds on a clock that never goes back. Any thread may call it. */
    int64_t (*now)(void);
    /* Starts a thread that blocks all signals. `name` is for the error's text. */
    ferry_status (*start_thread)(pthread_t *thread, const char *name, void *(*body)(void *),
                                 void *argument);

    /* These two are collective, and may be called where allgather() may. */
    /* FERRY_OK if every rank's `mine` is. Else all get one rank's status, with the reason that it
     * gave to error(), and the slot may go on to other exchanges. */
    ferry_status (*vote)(ferry_view *view, ferry_status mine);
    /* For a view on one host: gives every other rank a close-on-exec copy of the root's
     * *descriptor. It declines if the ranks belong to different users. All ranks get the same
     * outcome, as in vote(), and after an error only the root has a descriptor. */
    ferry_status (*share_descriptor)(ferry_view *view, int root, int *descriptor);

    /* The failure detector, for a transport that may miss a peer's end. It fails the world when a
     * rank dies, although a child of fork() lives on, and when a host or the link to it is down.
     * It also spreads the world's first failure, past ranks that compute or are stopped. It takes
     * a thread, and TCP connections to 2 log N ranks; a world's transports share one if they can.
     */
    /* Collective, for open(). An error may be this rank's alone, so the slot returns it. */
    ferry_status (*detector_open)(ferry_view *view, ferry_detector_terms *terms,
                                  ferry_detector **opened);
    /* For close(), while the core polls nothing: NULL until the job has failed or, with `stays`,
     * until all ranks have finalized, which is FERRY_OK. Once a rank that stays has passed
     * `awaited`, one that makes no call for `timeout` fails the job. Asking counts as a call. */
    const ferry_failure *(*detector_outcome)(ferry_detector *detector, bool awaited);
    /* For close(), and for an open() that gives up; NULL is ignored. It tells the peers of
     * `failure` unless that is NULL. A transport that stays may go on to call these two from a
     * thread of its own, after close() has returned. */
    void (*detector_close)(ferry_detector *detector, const ferry_failure *failure);

    /* For a device plugin's slot that has to wait, other than progress(): sleeps, or with 0 only
     * yields. Meanwhile the world's other threads may call any slot, of this view too. */
    void (*nap)(const ferry_instance *instance, int64_t nanoseconds);

    /* The nanoseconds that a wait on the view's communicator may last now, or 0. It is the
     * instance's `timeout`, unless the program has called ferry_comm_set_timeout(). */
    int64_t (*timeout)(const ferry_view *view);
};

/* ---- What a plugin does for the core -------------------------------------------------------- */

typedef enum {
    FERRY_PLUGIN_TRANSPORT = 1, /* carries messages, and whatever else it likes */
    FERRY_PLUGIN_OFFLOAD,       /* takes some collectives; listed ahead of a transport */
    FERRY_PLUGIN_DEVICE,        /* serves device communicators, with no portable algorithms */
    FERRY_PLUGIN_BOOT           /* only finds the ranks */
} ferry_plugin_kind;

/* Starts a collective. Decline only on what is equal on all ranks: type, operation, form, and the
 * count where shares are equal. Never on a pointer, on local state, or on the counts of gatherv and
 * its kin: the ranks would run different algorithms and hang. */
typedef ferry_status (*ferry_collective_slot)(ferry_call *call);

/* What a transport can say of itself, in its descriptor's `traits`. */
enum {
    /* It can carry the messages within each host of a communicator that it declines as a whole,
     * beside another transport. For that it matches with the core's queue, goes by a transfer's
     * `peer` and never its `rank`, and takes an envelope's source for no rank of the view. match()
     * may give it a receive from any rank that its irecv() has not seen. */
    FERRY_ROUTES_BY_PEER = 1,
    /* It bounds the unexpected messages that a rank holds. For any other transport the core does,
     * by making sends synchronous. */
    FERRY_HOLDS_SENDERS_BACK = 2,
    /* Its collectives compare the ranks' calls, but let a rank that only sends end first. The core
     * then ends such a communicator with a comparison of its own, so that this rank learns too. */
    FERRY_RUNS_AHEAD = 4,
    /* A device plugin that has no messages and takes only some calls, as an offload plugin does. It
     * works ahead of the last resort, and has a `host` of its own. The core calls its progress()
     * from a thread too, where the transport allows one, since the program may wait in the device.
     */
    FERRY_SERVES_IN_PART = 8,
    /* In its collectives the ranks read each other's memory, wherever that lies. Where many ranks
     * span NUMA nodes or caches, the core then hands it some calls in phases: within each of those,
     * and between their leaders. */
    FERRY_WANTS_LEVELS = 16,
    /* The ranks' regions of one window may differ in `bytes`. Any other plugin is asked for the
     * largest on all ranks, and never to attach such a window. */
    FERRY_UNEQUAL_WINDOWS = 32
};

/* Every plugin but a boot plugin needs open and close. A transport or device plugin also needs
 * isend, irecv, probe, cancel and progress. Any that leaves a task pending, other than in
 * iallgather(), needs progress; one with attach, window_create or memory_allocate needs abort. Any
 * other slot may be NULL. */
typedef struct {
    uint32_t abi;  /* FERRY_PLUGIN_ABI */
    uint32_t size; /* sizeof(ferry_plugin_descriptor) */
    const char *name;
    ferry_plugin_kind kind;
    uint32_t setting_count;
    const ferry_setting *settings;

    /* -- Finding and choosing. The instance is not open, and has only `core` and `settings`; for
     *    boot() also `adopt` and `thread_level`. -- */

    /* Names the file, beside this one, whose slots serve in place of these: the build for the
     * library at hand, say. This descriptor's name and settings stay. */
    ferry_status (*redirect)(const ferry_instance *instance, const char **file);
    /* Local: can it serve on this machine at all? If not, an error that says why. */
    ferry_status (*available)(const ferry_instance *instance);
    /* Fills `boot` if this plugin knows who the ranks are, else declines. */
    ferry_status (*boot)(const ferry_instance *instance, ferry_boot *boot);

    /* -- Life cycle -- */

    /* Local: would it serve this communicator? The instance may or may not be open yet. */
    ferry_status (*accepts)(const ferry_view *view);
    /* Collective: opens view->instance, whose peers are the view's ranks. If it fails or declines,
     * it has cleaned up. */
    ferry_status (*open)(ferry_view *view);
    /* Frees the instance, after every view is detached. While it needs more time, as to deliver
     * what it has sent, it returns FERRY_AGAIN and is called again. It drops any tasks that are
     * still pending. With `failed` it waits for no peer. */
    ferry_status (*close)(ferry_instance *instance, bool failed);
    /* Collective: makes the state of a view, the first one too. */
    ferry_status (*attach)(ferry_view *view);
    /* Local: frees it. */
    void (*detach)(ferry_view *view);
    /* Tells the peers that this rank is leaving: with NULL, that it has finalized, and they call
     * left(); else that the world has failed, and they call fail(). If the peers know of an earlier
     * failure, it may put that in its place. Without this slot the core sends messages. */
    void (*announce)(ferry_instance *instance, ferry_failure *failure);
    /* The world has failed: forgets every pending task, and returns once no peer can touch their
     * buffers. Only detach, close and the slots that free or deregister memory follow. Without this
     * slot the core closes the instance at once. */
    void (*abort)(ferry_instance *instance);

    /* -- Messages. Those from one peer are matched in the order sent. A send to a peer that has
     *    gone may stay pending for ever. -- */

    ferry_status (*isend)(ferry_transfer *send);
    ferry_status (*irecv)(ferry_transfer *receive);
    /* Is there a message that such a receive would get? If so, sets envelope and length. */
    bool (*probe)(ferry_transfer *probe);
    /* Forgets a pending receive and returns true, unless a message has matched it. */
    bool (*cancel)(ferry_transfer *receive);
    /* Does what can be done without waiting, and returns whether that was anything. */
    bool (*progress)(ferry_instance *instance);
    /* The core is about to sleep: says what must wake it, or returns false if there is work now.
     * Without this slot the core naps for 1 ms at most. */
    bool (*wait)(ferry_instance *instance, ferry_wakeup *wakeup);

    /* -- Collectives. Each slot, iallreduce too, serves all three forms. They start in the order of
     *    their sequence numbers, and any number may be pending. -- */

    ferry_collective_slot barrier, bcast, iallreduce, reduce, reduce_scatter, reduce_scatterv, scan,
        exscan, allgather, allgatherv, gather, gatherv, scatter, scatterv, alltoall, alltoallv;
    /* Does a pending call wait for this rank of its view? For the text of a timeout. */
    bool (*awaits)(const ferry_call *call, int rank);
    /* Declines as the call's slot would, or else fills in the algorithm and the seconds. The call
     * has no buffers. Without this slot the core takes a plugin to serve every slot it has. */
    ferry_status (*explain)(const ferry_call *call, ferry_choice *choice);

    /* -- Windows: all five slots or none. Without them, or if window_create declines on any rank,
     *    the core carries puts and gets as messages. -- */

    /* Collective: sets region->base to zeroed memory, aligned to 64 bytes. */
    ferry_status (*window_create)(ferry_region *region);
    /* Every rank calls it after a fence. With `failed` it waits for no peer. */
    void (*window_free)(ferry_region *region, bool failed);
    /* Complete once the buffer is no longer needed. */
    ferry_status (*put)(ferry_access *access);
    ferry_status (*get)(ferry_access *access);
    /* Complete once this rank's puts have reached their targets, and its own memory is in step with
     * what peers see. A fence is: wait for all puts and gets, flush, barrier, flush. */
    ferry_status (*flush)(ferry_access *access);

    /* -- Memory that will be used again: registered buffers, windows and plans. Ranges may overlap.
     *    An instance that opens later is told of those that exist. -- */

    ferry_status (*register_memory)(ferry_instance *instance, void *base, size_t bytes);
    void (*deregister_memory)(ferry_instance *instance, void *base, size_t bytes);

    /* -- Devices -- */

    /* Orders `stream` after the view's calls so far; the core then stores it in the view. */
    ferry_status (*set_stream)(ferry_view *view, void *stream);
    /* Both or neither. They copy `buffer`, in device memory, to region->base, in ordinary memory,
     * or back. They complete after the stream has got here and the earlier calls have started on
     * `host`, also with 0 bytes. With them the core serves micro messages, unknown lengths and
     * ferry_measure_links() on `host`; without them those are FERRY_ERR_UNSUPPORTED. */
    ferry_status (*download)(ferry_access *access);
    ferry_status (*upload)(ferry_access *access);

    /* -- For a transport that compares the ranks' collectives -- */

    /* A collective of the view is not offered to it, since an offload plugin took it or its
     * algorithm is forced. So a rank that waits for it in this plugin has made another call. */
    void (*bypassed)(ferry_view *view, const ferry_call *call);

    /* -- For a transport that works beside another -- */

    /* Collective, and for a plugin with windows: as window_create, but over the memory at
     * region->base, which is not the plugin's. The core calls it for ferry_window_expose(), and on
     * several hosts in place of window_create, so that the ranks of one host can share memory as
     * well. If it declines, puts and gets go as messages, or on a device are refused. */
    ferry_status (*window_attach)(ferry_region *region);
    uint64_t traits;

    /* -- Both or neither: the memory of ferry_alloc(). -- */

    /* Local: sets *base to 1 or more bytes, aligned to 64, that this plugin moves fastest; or
     * declines. The core frees them before close(), in a failed world too. */
    ferry_status (*memory_allocate)(ferry_instance *instance, size_t bytes, void **base);
    void (*memory_free)(ferry_instance *instance, void *base);

    /* -- Both or neither: groups on a device. -- */

    /* Enqueues 1 or more messages, in the program's order, so that all run together. The entries
     * last for the call, and those for this rank itself pair up. It returns FERRY_OK or an error;
     * FERRY_ERR_ARGUMENT says that it has started nothing. If it declines, as all ranks of the view
     * then must for every group, the core starts the messages by isend() and irecv(). */
    ferry_status (*enqueue_group)(ferry_view *view, const ferry_group_entry *entries, size_t count);
    /* Whether the view's stream is being captured, so that a lone message is a group. */
    bool (*is_capturing)(const ferry_view *view);

    /* For a device plugin that compares the ranks' calls on the host: ferry_comm_status() is about
     * to answer. It may wait for the comparisons of the calls that the stream has finished. */
    void (*confirm)(ferry_view *view);

    /* -- More for windows. Without the last three, atomic accesses go as messages. -- */

    /* As flush, for access->rank alone unless that is FERRY_ALL_RANKS, and with no fence around it.
     * Without this slot the core calls flush, or on a device refuses. One flush runs at a time. */
    ferry_status (*flush_to)(ferry_access *access);
    /* For a window from window_create that every rank maps whole: where a rank's part is in this
     * process. *locks gets FERRY_PART_LOCK_BYTES for that part, shared, zeroed and aligned to 128.
     * The core then uses the processor's atomics, and never calls flush for it. For any other
     * window it returns NULL, on all ranks. */
    void *(*window_part)(const ferry_region *region, int rank, void **locks);
    /* Both or neither. They change an aligned integer of 4 or 8 bytes atomically, and are complete
     * once `buffer` has its old value. The first applies `op` to `operand`: FERRY_SUM, _BAND, _BOR,
     * _BXOR or _REPLACE. The second stores `operand` if it finds `expected`. The core uses them for
     * all such integers of a window that `has_atomics`, this rank's own too, unless ranks share its
     * memory. */
    ferry_status (*fetch_op)(ferry_access *access);
    ferry_status (*compare_swap)(ferry_access *access);
} ferry_plugin_descriptor;

/* What a plugin defines. */
FERRY_API extern const ferry_plugin_descriptor ferry_plugin;

/* ---- Checking a device plugin --------------------------------------------------------------- */

/* How `ferry check --memory LIBRARY` reaches a device. Each rank calls these from one thread, and
 * open() first. Those that return bool return true on success. */
typedef struct {
    /* Makes a device current, and a stream for the communicator. */
    bool (*open)(int local_rank, void **stream);
    void *(*allocate)(size_t bytes); /* NULL if there is no memory */
    void (*release)(void *memory);
    /* To the device and from it. Both are done when they return, and do not wait for the stream. */
    bool (*upload)(void *to, const void *from, size_t bytes);
    bool (*download)(void *to, const void *from, size_t bytes);
    /* FERRY_AGAIN while the stream has work, and then FERRY_OK or an error. */
    ferry_status (*test)(void *stream);
    void *reserved[4]; /* NULL */
} ferry_device_memory;

/* What that library defines. */
FERRY_API extern const ferry_device_memory ferry_memory;

#ifdef __cplusplus
}
#endif

#endif
