/* Groups, the communicators that are made of them, and intercommunicators. */
#include "transcript.h"

static MPI_Group everyone;

/* The members' ranks in the world, plus 1, as digits. It frees the group. */
static int digits_of(MPI_Group group)
{
    int count = 0, digits = 0;
    MPI_Group_size(group, &count);
    for (int r = 0; r < count; r++) {
        int in_world = UNTOUCHED;
        MPI_Group_translate_ranks(group, 1, &r, everyone, &in_world);
        digits = 10 * digits + in_world + 1;
    }
    MPI_Group_free(&group);
    return digits;
}

static int digits_from(int first, int step)
{
    int digits = 0;
    for (int r = first; r >= 0 && r < size; r += step)
        digits = 10 * digits + r + 1;
    return digits;
}

static int compared(MPI_Comm first, MPI_Comm second)
{
    int result = UNTOUCHED;
    MPI_Comm_compare(first, second, &result);
    return result;
}

static int sum_over(MPI_Comm comm, int own)
{
    int sum = 0;
    EITHER(MPI_Allreduce, MPI_Iallreduce, &own, &sum, 1, MPI_INT, MPI_SUM, comm);
    return sum;
}

static void set_operations(void)
{
    MPI_Group even, reversed, made;
    MPI_Comm comm;
    int result = UNTOUCHED;
    MPI_Group_range_incl(everyone, 1, (int[][3]){{0, size - 1, 2}}, &even);
    MPI_Group_range_incl(everyone, 1, (int[][3]){{size - 1, 0, -1}}, &reversed);
    MPI_Group_difference(everyone, even, &made);
    EXPECT(digits_of(made), digits_from(1, 2));
    MPI_Group_intersection(reversed, even, &made);
    EXPECT(digits_of(made), digits_from((size - 1) / 2 * 2, -2));
    MPI_Group_excl(everyone, 1, (int[]){0}, &made);
    EXPECT(digits_of(made), digits_from(1, 1));
    MPI_Group_union(even, reversed, &made);
    MPI_Group_compare(made, everyone, &result);
    EXPECT(result, size > 2 ? MPI_SIMILAR : MPI_IDENT);
    note("the union is %d", digits_of(made));
    MPI_Group_rank(even, &result);
    EXPECT(result, rank % 2 ? MPI_UNDEFINED : rank / 2);

    MPI_Comm_create(MPI_COMM_WORLD, reversed, &comm);
    MPI_Comm_rank(comm, &result);
    EXPECT(result, size - 1 - rank);
    EXPECT(compared(comm, MPI_COMM_WORLD), size > 1 ? MPI_SIMILAR : MPI_CONGRUENT);
    MPI_Comm_free(&comm);
    if (rank % 2 == 0) { /* the others take no part */
        MPI_Comm_create_group(MPI_COMM_WORLD, even, 4, &comm);
        EXPECT(sum_over(comm, 1), (size + 1) / 2);
        MPI_Comm_free(&comm);
    }
    MPI_Group_free(&even);
    MPI_Group_free(&reversed);
}

/* Each rank starts only once the one before it has, and the first is in another call meanwhile. */
static void copy_without_blocking(void)
{
    MPI_Comm copy;
    MPI_Request request;
    if (rank > 0)
        MPI_Recv(NULL, 0, MPI_INT, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Comm_idup(MPI_COMM_WORLD, &copy, &request);
    if (rank > 0 && right == 0)
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (size > 1)
        MPI_Send(NULL, 0, MPI_INT, right, 0, MPI_COMM_WORLD);
    if (rank == 0 && size > 1)
        MPI_Recv(NULL, 0, MPI_INT, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT(compared(copy, MPI_COMM_WORLD), MPI_CONGRUENT);
    EXPECT(sum_over(copy, 1), size);
    MPI_Comm_free(&copy);
}

/* Between the even ranks and the odd ones. */
static void collectives_between(MPI_Comm inter, int own_size, int others)
{
    const int is_odd = rank % 2, local = rank / 2;
    const int root = is_odd ? 0 : local == 0 ? MPI_ROOT : MPI_PROC_NULL;
    int in[MOST_RANKS * MOST_RANKS], out[MOST_RANKS], value = 40 + rank, their_sum = 0;
    for (int r = 0; r < others; r++)
        their_sum += 2 * r + !is_odd;
    EXPECT(sum_over(inter, rank), their_sum);
    EITHER(MPI_Bcast, MPI_Ibcast, &value, 1, MPI_INT, root, inter);
    EXPECT(value, is_odd ? 40 : 40 + rank);
    EITHER(MPI_Reduce, MPI_Ireduce, &rank, &value, 1, MPI_INT, MPI_SUM, root, inter);
    EXPECT(rank != 0 || value == their_sum, 1);
    EITHER(MPI_Gather, MPI_Igather, &rank, 1, MPI_INT, out, 1, MPI_INT, root, inter);
    EXPECT(rank != 0 || out[others - 1] == 2 * others - 1, 1);
    for (int i = 0; i < own_size * others; i++)
        in[i] = 100 * rank + i;
    EITHER(MPI_Scatter, MPI_Iscatter, in, 1, MPI_INT, &value, 1, MPI_INT, root, inter);
    EXPECT(!is_odd || value == local, 1);
    EITHER(MPI_Alltoall, MPI_Ialltoall, in, 1, MPI_INT, out, 1, MPI_INT, inter);
    EXPECT(out[others - 1], 100 * (2 * others - 1 - is_odd) + local);
    EITHER(MPI_Allgather, MPI_Iallgather, &rank, 1, MPI_INT, out, 1, MPI_INT, inter);
    EXPECT(out[0], !is_odd);
    EITHER(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, in, out, others, MPI_INT, MPI_SUM,
           inter);
    EXPECT(out[0], 100 * their_sum + others * local * others);
    EITHER(MPI_Barrier, MPI_Ibarrier, inter);
}

static void intercommunicators(void)
{
    MPI_Comm half, inter, made;
    MPI_Group group;
    MPI_Status status;
    int own_size = 0, others = 0, result = UNTOUCHED;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, 0, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 - rank % 2, 7, &inter);
    MPI_Comm_size(inter, &own_size);
    MPI_Comm_remote_size(inter, &others);
    MPI_Comm_remote_group(inter, &group);
    EXPECT(digits_of(group), digits_from(1 - rank % 2, 2));
    if (rank < 2) {
        MPI_Sendrecv(&rank, 1, MPI_INT, 0, 1, &result, 1, MPI_INT, MPI_ANY_SOURCE, 1, inter,
                     &status);
        EXPECT(result == 1 - rank && status.MPI_SOURCE == 0, 1);
    }
    collectives_between(inter, own_size, others);

    MPI_Comm_dup(inter, &made);
    EXPECT(compared(made, inter), MPI_CONGRUENT);
    EXPECT(sum_over(made, 1), others);
    MPI_Comm_free(&made);
    MPI_Comm_split(inter, rank / 2, 0, &made); /* in pairs, and an odd one out */
    EXPECT(made == MPI_COMM_NULL, (rank ^ 1) >= size);
    if (made != MPI_COMM_NULL) {
        EXPECT(sum_over(made, rank), rank ^ 1);
        MPI_Comm_free(&made);
    }
    MPI_Intercomm_merge(inter, rank % 2 == 0, &made);
    MPI_Comm_rank(made, &result);
    EXPECT(result, rank / 2 + (rank % 2 ? 0 : others));
    MPI_Comm_free(&made);
    MPI_Comm_free(&inter);
    MPI_Comm_free(&half);
}

void test_groups(void)
{
    MPI_Comm_group(MPI_COMM_WORLD, &everyone);
    set_operations();
    copy_without_blocking();
    if (size > 1)
        intercommunicators();
    MPI_Group_free(&everyone);
}
