/* Reads and writes, in their blocking, non-blocking and split forms. Only an access in two phases
 * outlasts the call that starts it. */
#include "files/access.h"

#include "files/two_phase.h"
#include "messages/request.h"

#include <stdlib.h>

typedef struct {
    open_file *file;
    direction way;
    conversion data;
    size_t position;
    size_t done; /* in the file's bytes, and once it has ended in the program's */
    two_phase *gathering;
} file_access;

static bool is_collective(access_kind kind)
{
    return kind >= ALL_AT_OFFSET;
}

static int check_call(file_access *a, const access_call *call)
{
    const open_file *const file = a->file;
    const file_view *const view = &file->view;
    TRY(call->way == PACK ? file_check_writable(file)
                          : REQUIRE(!(file->mode & MPI_MODE_WRONLY), MPI_ERR_ACCESS,
                                    "the file was opened with MPI_MODE_WRONLY"));
    if (call->kind != AT_SHARED_POINTER && call->kind != ALL_IN_ORDER)
        TRY(file_check_seekable(file));
    TRY(view_position_of(view, call->offset, &a->position));
    TRY(conversion_begin(view->representation, call->way, call->buffer, call->count, call->datatype,
                         &a->data));
    return REQUIRE(a->data.stored.bytes % view->unit == 0, MPI_ERR_TYPE,
                   "the data has %zu bytes, which is no whole number of etypes of %zu",
                   a->data.stored.bytes, view->unit);
}

static bool uses_own_pointer(access_kind kind)
{
    return kind == AT_POINTER || kind == ALL_AT_POINTER;
}

static int take_position(file_access *a, access_kind kind, size_t bytes)
{
    if (uses_own_pointer(kind))
        a->position = atomic_fetch_add(&a->file->pointer, bytes);
    else if (kind == AT_SHARED_POINTER)
        TRY(shared_pointer_add(a->file, bytes, &a->position));
    else if (kind == ALL_IN_ORDER)
        TRY(shared_pointer_add_in_order(a->file, bytes, &a->position));
    return view_check(&a->file->view, a->position, bytes);
}

static int end_within_file(const file_access *a, size_t *bytes)
{
    MPI_Offset size = 0;
    TRY(file_size(a->file, &size));
    *bytes = view_search(&a->file->view, size, a->position, a->position + *bytes) - a->position;
    return MPI_SUCCESS;
}

/* A rank whose `code` is an error takes part with no data, so that the others do not hang. */
static int start_gathering(file_access *a, int code, ferry_request **whole)
{
    span data = a->data.stored;
    if (code == MPI_SUCCESS && a->way == UNPACK)
        code = end_within_file(a, &data.bytes);
    a->done = data.bytes = code == MPI_SUCCESS ? data.bytes : 0;
    TRY(two_phase_start(a->file, a->way, data, a->position, &a->gathering, whole));
    a->file->unfinished++;
    return code;
}

/* Whatever it returns, *whole must be waited for, and finish_access() must follow. */
static int start_access(file_access *a, const access_call *call, int code, ferry_request **whole)
{
    open_file *const file = a->file;
    if (code == MPI_SUCCESS)
        code = check_call(a, call);
    const size_t bytes = code == MPI_SUCCESS ? a->data.stored.bytes : 0;
    const int placed = take_position(a, call->kind, bytes);
    code = code == MPI_SUCCESS ? placed : code;
    if (is_collective(call->kind) && file->is_gathered && !file->is_atomic)
        code = start_gathering(a, code, whole);
    else if (code == MPI_SUCCESS)
        code = storage_transfer(file, a->way, &a->data.stored, a->position, &a->done);

    /* As in MPICH, a read leaves the individual pointer at the file's end, and not beyond. */
    if (uses_own_pointer(call->kind))
        file->pointer -= (bytes - a->done) / file->view.unit * file->view.unit;
    return code;
}

static int finish_access(file_access *a, int code, ferry_status waited)
{
    if (a->gathering) {
        const int gathered = two_phase_end(a->gathering, waited);
        code = gathered != MPI_SUCCESS ? gathered : code;
        a->file->unfinished--;
    }
    if (code == MPI_SUCCESS)
        code = conversion_end(&a->data, a->way, &a->done);
    if (code != MPI_SUCCESS)
        a->done = 0;
    conversion_free(&a->data);
    return code;
}

static void set_status(MPI_Status *status, size_t bytes)
{
    status_fill(status, NULL, &(const ferry_message){.source = -1, .tag = -1, .bytes = bytes});
}

/* ---- Blocking ------------------------------------------------------------------------------- */

/* As in MPICH, a collective call comes after every rank's earlier ones, and programs rely on it. */
static int run(open_file *file, const access_call *call, int code, size_t *bytes)
{
    file_access a = {.file = file, .way = call->way};
    ferry_request *whole = NULL;
    if (is_collective(call->kind))
        TRY(from_ferry(ferry_barrier(file->comm->ferry)));
    code = start_access(&a, call, code, &whole);
    code = finish_access(&a, code, whole ? ferry_wait(&whole, NULL) : FERRY_OK);
    *bytes = a.done;
    return code;
}

int access_run(MPI_File handle, access_call call, MPI_Status *status)
{
    open_file *file = NULL;
    size_t bytes = 0;
    TRY(file_find(handle, &file));
    const int code = run(file, &call, MPI_SUCCESS, &bytes);
    set_status(status, bytes);
    return code;
}

/* ---- Split ---------------------------------------------------------------------------------- */

static int split_kind(direction way, access_kind kind)
{
    return 2 * (int)kind + (int)way;
}

int access_begin(MPI_File handle, access_call call)
{
    open_file *file = NULL;
    size_t bytes = 0;
    TRY(file_find(handle, &file));
    const int code = REQUIRE(file->split_kind == 0, MPI_ERR_IO,
                             "a split collective has begun already: end that one first");
    TRY(run(file, &call, code, &bytes));
    file->split_kind = split_kind(call.way, call.kind);
    file->split_bytes = bytes;
    return MPI_SUCCESS;
}

static int end_split(MPI_File handle, direction way, access_kind kind, MPI_Status *status)
{
    open_file *file = NULL;
    TRY(file_find(handle, &file));
    TRY(REQUIRE(file->split_kind == split_kind(way, kind), MPI_ERR_IO,
                "no split collective of this kind has begun"));
    file->split_kind = 0;
    set_status(status, file->split_bytes);
    return MPI_SUCCESS;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): one argument is a type */
#define SPLIT_END(name, buffer_type, way, kind)                                 \
    ENTRY(File_##name##_end, MPI_File fh, buffer_type *buf, MPI_Status *status) \
    {                                                                           \
        (void)buf;                                                              \
        return END_FILE(fh, end_split(fh, way, kind, status));                  \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

SPLIT_END(read_all, void, UNPACK, ALL_AT_POINTER)
SPLIT_END(read_at_all, void, UNPACK, ALL_AT_OFFSET)
SPLIT_END(read_ordered, void, UNPACK, ALL_IN_ORDER)
SPLIT_END(write_all, const void, PACK, ALL_AT_POINTER)
SPLIT_END(write_at_all, const void, PACK, ALL_AT_OFFSET)
SPLIT_END(write_ordered, const void, PACK, ALL_IN_ORDER)

/* ---- Non-blocking --------------------------------------------------------------------------- */

static int finish_request(request_record *ended, ferry_message got, MPI_Status *status)
{
    file_access *const a = ended->state;
    const int code = a->gathering ? finish_access(a, MPI_SUCCESS, got.status) : MPI_SUCCESS;
    set_status(status, a->done);
    return code;
}

static int release(request_record *inactive)
{
    free(inactive->state);
    return MPI_SUCCESS;
}

static int too_late(request_record *active)
{
    (void)active;
    return MPI_SUCCESS;
}

static int abandon(request_record *active)
{
    (void)ferry_wait(&active->running, NULL);
    return request_destroy(active);
}

static int create_request(open_file *file, const access_call *call, request_record **made)
{
    static const request_methods independent = {
        .cancel = too_late, .finish = finish_request, .abandon = abandon, .release = release};
    static const request_methods collective = {
        .is_collective = true, .finish = finish_request, .release = release};
    file_access *const a = malloc(sizeof *a);
    TRY(check_memory(a));
    *a = (file_access){.file = file, .way = call->way};
    const int code = request_create_with(
        file->comm, is_collective(call->kind) ? &collective : &independent, a, made);
    if (code != MPI_SUCCESS)
        free(a);
    return code;
}

int access_start(MPI_File handle, access_call call, MPI_Request *request)
{
    open_file *file = NULL;
    request_record *made = NULL;
    TRY(GIVE(request, MPI_REQUEST_NULL));
    TRY(file_find(handle, &file));
    TRY(create_request(file, &call, &made));
    file_access *const a = made->state;
    int code = start_access(a, &call, MPI_SUCCESS, &made->running);
    if (code != MPI_SUCCESS || !a->gathering)
        code = finish_access(a, code, ferry_wait(&made->running, NULL));
    if (code == MPI_SUCCESS && !made->running) /* a request that has ended already */
        code = from_ferry(
            ferry_irecv(process.world, NULL, 0, FERRY_BYTE, FERRY_NO_RANK, 0, &made->running));
    return request_hand_over(made, code, request);
}
