/* Makes, describes and frees communicators. */
#include "communicator.h"

communicator communicators_predefined[2] = {{.handler = MPI_ERRORS_ARE_FATAL},
                                            {.handler = MPI_ERRORS_ARE_FATAL}};

static communicator wrap(ferry_comm *comm, MPI_Errhandler handler)
{
    return (communicator){comm, ferry_rank(comm), ferry_size(comm), handler};
}

int communicators_open(ferry_comm *world)
{
    /* Splitting is collective, so it cannot wait for the first use of MPI_COMM_SELF. */
    ferry_comm *self = NULL;
    TRY(from_ferry(ferry_comm_split(world, ferry_rank(world), 0, &self)));
    *communicator_of(MPI_COMM_WORLD) = wrap(world, MPI_ERRORS_ARE_FATAL);
    *communicator_of(MPI_COMM_SELF) = wrap(self, MPI_ERRORS_ARE_FATAL);
    return MPI_SUCCESS;
}

void communicators_close(void)
{
    *communicator_of(MPI_COMM_WORLD) = wrap(NULL, MPI_ERRORS_ARE_FATAL);
    *communicator_of(MPI_COMM_SELF) = wrap(NULL, MPI_ERRORS_ARE_FATAL);
    handles_free_all(HANDLE_COMM);
}

int MPI_Comm_rank(MPI_Comm comm, int *rank)
{
    communicator *found = NULL;
    TRY(finish(comm, __func__, communicator_find(comm, &found)));
    return finish(comm, __func__, give(rank, "rank", found->rank));
}

int MPI_Comm_size(MPI_Comm comm, int *size)
{
    communicator *found = NULL;
    TRY(finish(comm, __func__, communicator_find(comm, &found)));
    return finish(comm, __func__, give(size, "size", found->size));
}

static int get_attribute(MPI_Comm comm, int key, void *place, int *flag)
{
    static int highest_tag = FERRY_TAG_MAX;
    communicator *found = NULL;
    TRY(communicator_find(comm, &found));
    if (key != MPI_TAG_UB)
        return FAIL(MPI_ERR_KEYVAL, "%#x is no key: the only one is MPI_TAG_UB", (unsigned)key);
    TRY(check_given(place, "attribute_val"));
    *(int **)place = &highest_tag;
    return give(flag, "flag", true);
}

int MPI_Comm_get_attr(MPI_Comm comm, int keyval, void *attribute_val, int *flag)
{
    return finish(comm, __func__, get_attribute(comm, keyval, attribute_val, flag));
}

/* ---- Making and freeing --------------------------------------------------------------------- */

static int split(MPI_Comm comm, int color, int key, MPI_Comm *made)
{
    communicator *parent = NULL;
    TRY(communicator_find(comm, &parent));
    TRY(check_given(made, "newcomm"));
    *made = MPI_COMM_NULL;
    if (color < 0 && color != MPI_UNDEFINED)
        return FAIL(MPI_ERR_ARG, "the color is %d: give 0 or more, or MPI_UNDEFINED", color);

    ferry_comm *part = NULL;
    TRY(from_ferry(
        ferry_comm_split(parent->ferry, color < 0 ? FERRY_NO_COLOR : color, key, &part)));
    if (!part)
        return MPI_SUCCESS;
    const communicator child = wrap(part, parent->handler);
    const int class = handle_create(HANDLE_COMM, &child, sizeof child, made);
    if (class != MPI_SUCCESS)
        (void)ferry_comm_free(part);
    return class;
}

int MPI_Comm_split(MPI_Comm comm, int color, int key, MPI_Comm *newcomm)
{
    return finish(comm, __func__, split(comm, color, key, newcomm));
}

int MPI_Comm_dup(MPI_Comm comm, MPI_Comm *newcomm)
{
    return finish(comm, __func__, split(comm, 0, 0, newcomm));
}

static int split_by_type(MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm *made)
{
    communicator *parent = NULL;
    TRY(communicator_find(comm, &parent));
    TRY(check_info(info));
    if (type == MPI_UNDEFINED)
        return split(comm, MPI_UNDEFINED, key, made);
    if (type != MPI_COMM_TYPE_SHARED)
        return FAIL(MPI_ERR_ARG, "the type is %d: give MPI_COMM_TYPE_SHARED or MPI_UNDEFINED",
                    type);
    return split(comm, ferry_host_index(parent->ferry, parent->rank), key, made);
}

int MPI_Comm_split_type(MPI_Comm comm, int split_type, int key, MPI_Info info, MPI_Comm *newcomm)
{
    return finish(comm, __func__, split_by_type(comm, split_type, key, info, newcomm));
}

static int release(MPI_Comm *comm)
{
    communicator *found = NULL;
    TRY(check_given(comm, "comm"));
    TRY(communicator_find(*comm, &found));
    if (*comm == MPI_COMM_WORLD || *comm == MPI_COMM_SELF)
        return FAIL(MPI_ERR_COMM, "a predefined communicator cannot be freed");
    TRY(from_ferry(ferry_comm_free(found->ferry)));
    handle_free(comm);
    return MPI_SUCCESS;
}

int MPI_Comm_free(MPI_Comm *comm)
{
    const MPI_Comm given = comm ? *comm : MPI_COMM_WORLD;
    return finish(given, __func__, release(comm));
}

/* ---- Error handlers ------------------------------------------------------------------------- */

static int check_handler(MPI_Errhandler handler)
{
    if (handler != MPI_ERRORS_ARE_FATAL && handler != MPI_ERRORS_RETURN)
        return FAIL(MPI_ERR_ARG, "the handler is not MPI_ERRORS_ARE_FATAL or MPI_ERRORS_RETURN");
    return MPI_SUCCESS;
}

int MPI_Comm_set_errhandler(MPI_Comm comm, MPI_Errhandler errhandler)
{
    communicator *found = NULL;
    TRY(finish(comm, __func__, communicator_find(comm, &found)));
    TRY(finish(comm, __func__, check_handler(errhandler)));
    found->handler = errhandler;
    return MPI_SUCCESS;
}

int MPI_Comm_get_errhandler(MPI_Comm comm, MPI_Errhandler *errhandler)
{
    communicator *found = NULL;
    TRY(finish(comm, __func__, communicator_find(comm, &found)));
    return finish(comm, __func__, give(errhandler, "errhandler", found->handler));
}

int MPI_Errhandler_free(MPI_Errhandler *errhandler)
{
    TRY(finish(MPI_COMM_WORLD, __func__, check_given(errhandler, "errhandler")));
    TRY(finish(MPI_COMM_WORLD, __func__, check_handler(*errhandler)));
    *errhandler = MPI_ERRHANDLER_NULL;
    return MPI_SUCCESS;
}
