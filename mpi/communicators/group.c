/* Makes, compares and frees groups. */
#include "communicators/group.h"

#include "base/handle.h"
#include "base/process.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    int size;
    int world_ranks[];
} stored_group;

int group_find(MPI_Group handle, members *found)
{
    static const stored_group empty;
    TRY(process_check_running());
    const stored_group *const stored =
        handle == MPI_GROUP_EMPTY ? &empty : handle_find(HANDLE_GROUP, handle);
    TRY(handle_check(stored, HANDLE_GROUP, handle, MPI_ERR_GROUP));
    *found = (members){stored->size, stored->world_ranks};
    return MPI_SUCCESS;
}

int group_create(members listed, MPI_Group *newgroup)
{
    TRY(GIVE(newgroup, MPI_GROUP_EMPTY));
    if (listed.size == 0)
        return MPI_SUCCESS;
    const size_t bytes = (size_t)listed.size * sizeof(int);
    stored_group *const made = malloc(sizeof *made + bytes);
    TRY(check_memory(made));
    made->size = listed.size;
    memcpy(made->world_ranks, listed.world_ranks, bytes);
    return handle_create(HANDLE_GROUP, made, newgroup);
}

int members_own_rank(members listed)
{
    const int own = ferry_rank(process.world);
    for (int rank = 0; rank < listed.size; rank++)
        if (listed.world_ranks[rank] == own)
            return rank;
    return MPI_UNDEFINED;
}

/* No group is larger. */
static int *allocate_for_world(void)
{
    return calloc((size_t)ferry_size(process.world), sizeof(int));
}

int members_invert(members listed, int **ranks)
{
    *ranks = allocate_for_world();
    TRY(check_memory(*ranks));
    for (int rank = ferry_size(process.world); rank-- > 0;)
        (*ranks)[rank] = MPI_UNDEFINED;
    for (int rank = 0; rank < listed.size; rank++)
        (*ranks)[listed.world_ranks[rank]] = rank;
    return MPI_SUCCESS;
}

int members_compare(members first, members second, int *result)
{
    int *in_second = NULL;
    TRY(GIVE(result, first.size == second.size ? MPI_IDENT : MPI_UNEQUAL));
    TRY(members_invert(second, &in_second));
    for (int rank = 0; rank < first.size && *result != MPI_UNEQUAL; rank++) {
        const int there = in_second[first.world_ranks[rank]];
        if (there != rank)
            *result = there == MPI_UNDEFINED ? MPI_UNEQUAL : MPI_SIMILAR;
    }
    free(in_second);
    return MPI_SUCCESS;
}

static int check_member(members listed, long rank)
{
    return REQUIRE(rank >= 0 && rank < listed.size, MPI_ERR_RANK,
                   "there is no rank %ld in a group of %d", rank, listed.size);
}

ENTRY(Group_size, MPI_Group group, int *size)
{
    members found;
    NEED(group_find(group, &found));
    return END(GIVE(size, found.size));
}

ENTRY(Group_rank, MPI_Group group, int *rank)
{
    members found;
    NEED(group_find(group, &found));
    return END(GIVE(rank, members_own_rank(found)));
}

ENTRY(Group_translate_ranks, MPI_Group group1, int n, const int ranks1[], MPI_Group group2,
      int ranks2[])
{
    members first, second;
    int *in_second = NULL;
    NEED(group_find(group1, &first));
    NEED(group_find(group2, &second));
    NEED(check_array(ranks1, n, "ranks1"));
    NEED(check_array(ranks2, n, "ranks2"));
    for (int i = 0; i < n; i++)
        if (ranks1[i] != MPI_PROC_NULL)
            NEED(check_member(first, ranks1[i]));
    NEED(members_invert(second, &in_second));
    for (int i = 0; i < n; i++)
        ranks2[i] =
            ranks1[i] == MPI_PROC_NULL ? ranks1[i] : in_second[first.world_ranks[ranks1[i]]];
    free(in_second);
    return MPI_SUCCESS;
}

ENTRY(Group_compare, MPI_Group group1, MPI_Group group2, int *result)
{
    members first, second;
    NEED(group_find(group1, &first));
    NEED(group_find(group2, &second));
    return END(members_compare(first, second, result));
}

ENTRY(Group_free, MPI_Group *group)
{
    members found;
    NEED(GIVEN(group));
    NEED(group_find(*group, &found));
    if (*group != MPI_GROUP_EMPTY)
        free(handle_free(*group));
    *group = MPI_GROUP_NULL;
    return MPI_SUCCESS;
}

/* ---- Groups from groups --------------------------------------------------------------------- */

typedef enum { UNION, INTERSECTION, DIFFERENCE } set_operation;

static int combine(set_operation operation, members first, members second, MPI_Group *newgroup)
{
    /* A union is the first group, and then the second less the first. */
    const members source = operation == UNION ? second : first;
    int *in_other = NULL;
    TRY(members_invert(operation == UNION ? first : second, &in_other));
    int *const chosen = allocate_for_world();
    int size = 0;
    for (; chosen && operation == UNION && size < first.size; size++)
        chosen[size] = first.world_ranks[size];
    for (int rank = 0; chosen && rank < source.size; rank++)
        if ((in_other[source.world_ranks[rank]] != MPI_UNDEFINED) == (operation == INTERSECTION))
            chosen[size++] = source.world_ranks[rank];
    const int code = chosen ? group_create((members){size, chosen}, newgroup) : out_of_memory();
    free(chosen);
    free(in_other);
    return code;
}

static int combine_groups(set_operation operation, MPI_Group group1, MPI_Group group2,
                          MPI_Group *newgroup)
{
    members first, second;
    TRY(group_find(group1, &first));
    TRY(group_find(group2, &second));
    return combine(operation, first, second, newgroup);
}

ENTRY(Group_union, MPI_Group group1, MPI_Group group2, MPI_Group *newgroup)
{
    return END(combine_groups(UNION, group1, group2, newgroup));
}

ENTRY(Group_intersection, MPI_Group group1, MPI_Group group2, MPI_Group *newgroup)
{
    return END(combine_groups(INTERSECTION, group1, group2, newgroup));
}

ENTRY(Group_difference, MPI_Group group1, MPI_Group group2, MPI_Group *newgroup)
{
    return END(combine_groups(DIFFERENCE, group1, group2, newgroup));
}

typedef struct {
    members from;
    int size, *world_ranks;
    int *is_taken;
} selection;

static int take_range(selection *taken, int first, int last, int stride)
{
    TRY(check_member(taken->from, first));
    TRY(REQUIRE(stride > 0 ? first <= last : stride < 0 && first >= last, MPI_ERR_ARG,
                "a stride of %d does not lead from rank %d to %d", stride, first, last));
    for (long rank = first; stride > 0 ? rank <= last : rank >= last; rank += stride) {
        TRY(check_member(taken->from, rank));
        TRY(REQUIRE(!taken->is_taken[rank]++, MPI_ERR_RANK, "rank %ld is named twice", rank));
        taken->world_ranks[taken->size++] = taken->from.world_ranks[rank];
    }
    return MPI_SUCCESS;
}

/* It is given `n` ranks, or else ranges. */
static int select_from(MPI_Group group, bool includes, int n, const int *ranks, int (*ranges)[3],
                       MPI_Group *newgroup)
{
    selection taken = {0};
    TRY(group_find(group, &taken.from));
    TRY(check_array(ranks ? ranks : (const void *)ranges, n, "ranks"));
    taken.world_ranks = allocate_for_world();
    taken.is_taken = allocate_for_world();
    int code = check_memory(taken.world_ranks ? taken.is_taken : NULL);
    for (int i = 0; i < n && code == MPI_SUCCESS; i++)
        code = ranks ? take_range(&taken, ranks[i], ranks[i], 1)
                     : take_range(&taken, ranges[i][0], ranges[i][1], ranges[i][2]);
    const members named = {taken.size, taken.world_ranks};
    if (code == MPI_SUCCESS)
        code = includes ? group_create(named, newgroup)
                        : combine(DIFFERENCE, taken.from, named, newgroup);
    free(taken.world_ranks);
    free(taken.is_taken);
    return code;
}

ENTRY(Group_incl, MPI_Group group, int n, const int ranks[], MPI_Group *newgroup)
{
    return END(select_from(group, true, n, ranks, NULL, newgroup));
}

ENTRY(Group_excl, MPI_Group group, int n, const int ranks[], MPI_Group *newgroup)
{
    return END(select_from(group, false, n, ranks, NULL, newgroup));
}

ENTRY(Group_range_incl, MPI_Group group, int n, int ranges[][3], MPI_Group *newgroup)
{
    return END(select_from(group, true, n, NULL, ranges, newgroup));
}

ENTRY(Group_range_excl, MPI_Group group, int n, int ranges[][3], MPI_Group *newgroup)
{
    return END(select_from(group, false, n, NULL, ranges, newgroup));
}
