/* Describes and frees communicators, and keeps their names and attributes. */
#include "communicators/communicator.h"

#include "environment/errhandler.h"
#include "environment/info.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void communicator_destroy(communicator *comm)
{
    (void)ferry_comm_free(comm->ferry);
    (void)ferry_comm_free(comm->local);
    for (announcement *next = NULL; comm->announcements; comm->announcements = next) {
        next = comm->announcements->next;
        free(comm->announcements);
    }
    errhandler_drop(comm->handler);
    topology_drop(comm->topology);
    free(comm->world_ranks);
    free(comm);
}

int communicator_free(communicator *comm)
{
    TRY(attributes_clear(&comm->attributes, comm->handle));
    (void)handle_free(comm->handle);
    requests_lock();
    communicator_drop(comm);
    requests_unlock();
    return MPI_SUCCESS;
}

ENTRY(Comm_free, MPI_Comm *comm)
{
    communicator *found = NULL;
    NEED(GIVEN(comm));
    NEED(communicator_find(*comm, &found));
    NEED_ON(*comm, REQUIRE(*comm != MPI_COMM_WORLD && *comm != MPI_COMM_SELF, MPI_ERR_COMM,
                           "a predefined communicator cannot be freed"));
    NEED_ON(*comm, communicator_free(found));
    *comm = MPI_COMM_NULL;
    return MPI_SUCCESS;
}

/* ---- Groups --------------------------------------------------------------------------------- */

ENTRY(Comm_rank, MPI_Comm comm, int *rank)
{
    communicator *found = NULL;
    NEED(communicator_find(comm, &found));
    return END_ON(comm, GIVE(rank, found->rank));
}

ENTRY(Comm_size, MPI_Comm comm, int *size)
{
    communicator *found = NULL;
    NEED(communicator_find(comm, &found));
    return END_ON(comm, GIVE(size, found->size));
}

ENTRY(Comm_group, MPI_Comm comm, MPI_Group *group)
{
    communicator *found = NULL;
    NEED(communicator_find(comm, &found));
    return END_ON(comm, group_create(communicator_local_group(found), group));
}

ENTRY(Comm_test_inter, MPI_Comm comm, int *flag)
{
    communicator *found = NULL;
    NEED(communicator_find(comm, &found));
    return END_ON(comm, GIVE(flag, found->local != NULL));
}

ENTRY(Comm_remote_size, MPI_Comm comm, int *size)
{
    communicator *found = NULL;
    NEED_ON(comm, intercommunicator_find(comm, &found));
    return END_ON(comm, GIVE(size, found->peers));
}

ENTRY(Comm_remote_group, MPI_Comm comm, MPI_Group *group)
{
    communicator *found = NULL;
    NEED_ON(comm, intercommunicator_find(comm, &found));
    return END_ON(comm, group_create(communicator_remote_group(found), group));
}

ENTRY(Comm_compare, MPI_Comm comm1, MPI_Comm comm2, int *result)
{
    communicator *first = NULL;
    communicator *second = NULL;
    int local = 0;
    int remote = 0;
    NEED(communicator_find(comm1, &first));
    NEED_ON(comm1, communicator_find(comm2, &second));
    NEED_ON(comm1, members_compare(communicator_local_group(first),
                                   communicator_local_group(second), &local));
    NEED_ON(comm1, members_compare(communicator_remote_group(first),
                                   communicator_remote_group(second), &remote));
    const int worst = local == MPI_IDENT || remote == MPI_UNEQUAL ? remote : local;
    return END_ON(comm1,
                  GIVE(result, worst == MPI_IDENT && first != second ? MPI_CONGRUENT : worst));
}

/* No process is spawned. */
ENTRY(Comm_get_parent, MPI_Comm *parent)
{
    return END(GIVE(parent, MPI_COMM_NULL));
}

/* ---- Names and hints ------------------------------------------------------------------------ */

ENTRY(Comm_set_name, MPI_Comm comm, const char *comm_name)
{
    communicator *found = NULL;
    NEED(communicator_find(comm, &found));
    NEED_ON(comm, GIVEN(comm_name));
    (void)snprintf(found->name, sizeof found->name, "%s", comm_name);
    return MPI_SUCCESS;
}

ENTRY(Comm_get_name, MPI_Comm comm, char *comm_name, int *resultlen)
{
    communicator *found = NULL;
    NEED(communicator_find(comm, &found));
    return END_ON(comm, give_text(found->name, comm_name, MPI_MAX_OBJECT_NAME, resultlen));
}

ENTRY(Comm_set_info, MPI_Comm comm, MPI_Info info)
{
    communicator *found = NULL;
    NEED(communicator_find(comm, &found));
    return END_ON(comm, info_check(info));
}

ENTRY(Comm_get_info, MPI_Comm comm, MPI_Info *info_used)
{
    communicator *found = NULL;
    NEED(communicator_find(comm, &found));
    return END_ON(comm, info_create(info_used));
}

/* ---- Attributes ----------------------------------------------------------------------------- */

/* NULL for a key that is not predefined. Every communicator has those attributes. */
static int *predefined_attribute(int keyval)
{
    static int highest_tag = FERRY_TAG_MAX, host = MPI_PROC_NULL, io = MPI_ANY_SOURCE;
    static int time_is_global = false;
    switch (keyval) {
    case MPI_TAG_UB:
        return &highest_tag;
    case MPI_HOST:
        return &host;
    case MPI_IO:
        return &io;
    case MPI_WTIME_IS_GLOBAL:
        return &time_is_global;
    case MPI_UNIVERSE_SIZE:
        return &communicator_of(MPI_COMM_WORLD)->size;
    case MPI_LASTUSEDCODE:
        return &error_last_used_code;
    case MPI_APPNUM:
        return &process.application;
    default:
        return NULL;
    }
}

int communicator_get_attribute(MPI_Comm comm, int keyval, void *place, int *flag, value_form form)
{
    communicator *found = NULL;
    TRY(communicator_find(comm, &found));
    int *const for_c = predefined_attribute(keyval);
    const int *const value = for_c ? for_c : predefined_attribute(ABI_C_KEYVAL(keyval));
    if (!value)
        return attribute_get(&found->attributes, HANDLE_COMM, keyval, place, flag, form);
    TRY(REQUIRE(place, MPI_ERR_ARG, "`attribute_val` is NULL"));
    const intptr_t given = for_c && form == VALUE_POINTER ? (intptr_t)value : *value;
    memcpy(place, &given, sizeof given);
    return GIVE(flag, true);
}

int communicator_set_attribute(MPI_Comm comm, int keyval, void *value, value_form form)
{
    communicator *found = NULL;
    TRY(communicator_find(comm, &found));
    TRY(REQUIRE(!predefined_attribute(keyval), MPI_ERR_KEYVAL, "that attribute is predefined"));
    return attribute_set(&found->attributes, HANDLE_COMM, comm, keyval, value, form);
}

ENTRY(Comm_create_keyval, MPI_Comm_copy_attr_function *copy_fn,
      MPI_Comm_delete_attr_function *delete_fn, int *keyval, void *extra_state)
{
    return END(keyval_create(HANDLE_COMM, copy_fn, delete_fn, extra_state, keyval));
}

ENTRY(Comm_free_keyval, int *keyval)
{
    return END(keyval_free(HANDLE_COMM, keyval));
}

ENTRY(Comm_set_attr, MPI_Comm comm, int keyval, void *attribute_val)
{
    return END_ON(comm, communicator_set_attribute(comm, keyval, attribute_val, VALUE_POINTER));
}

ENTRY(Comm_get_attr, MPI_Comm comm, int keyval, void *attribute_val, int *flag)
{
    return END_ON(comm,
                  communicator_get_attribute(comm, keyval, attribute_val, flag, VALUE_POINTER));
}

ENTRY(Comm_delete_attr, MPI_Comm comm, int keyval)
{
    communicator *found = NULL;
    NEED(communicator_find(comm, &found));
    return END_ON(comm, attribute_delete(&found->attributes, HANDLE_COMM, comm, keyval));
}
