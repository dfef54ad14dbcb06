/* Each collective that combines, in place and not, with a predefined operation on real and complex
 * numbers, and with the program's own that does not commute, on a contiguous type. */
#include "transcript.h"

enum { ROOM = 3 * MOST_RANKS };

typedef struct {
    double a, b;
} element;

static MPI_Datatype two_doubles;
static MPI_Op composition;
static _Atomic int told_wrongly;

/* An element is the map x -> a * x + b, and the left one is applied first. */
static void compose(void *in, void *inout, int *length, MPI_Datatype *type)
{
    const element *const first = in;
    element *const then = inout;
    told_wrongly += *type != two_doubles && *type != MPI_C_DOUBLE_COMPLEX;
    for (int i = 0; i < *length; i++)
        then[i] = (element){then[i].a * first[i].a, then[i].a * first[i].b + then[i].b};
}

typedef struct {
    MPI_Op op;
    MPI_Datatype type;
    int parts; /* of `type` in an element */
    int in_place;
    element in[ROOM], out[ROOM];
    const void *source;
} trial;

static element input(int from, int i)
{
    return (element){from + 2, 10 * from + i};
}

static void reset(trial *t)
{
    for (int i = 0; i < ROOM; i++) {
        t->in[i] = input(rank, i);
        t->out[i] = t->in_place ? t->in[i] : (element){UNTOUCHED, UNTOUCHED};
    }
    t->source = t->in_place ? MPI_IN_PLACE : t->in;
}

/* Whether the output starts with the elements from `first` on, combined over the first `ranks`. */
static int holds(const trial *t, int ranks, int first, int count)
{
    for (int i = 0; i < count; i++) {
        element wanted = input(0, first + i);
        for (int from = 1; from < ranks; from++) {
            const element next = input(from, first + i);
            wanted = t->op == MPI_SUM ? (element){wanted.a + next.a, wanted.b + next.b}
                                      : (element){next.a * wanted.a, next.a * wanted.b + next.b};
        }
        if (t->out[i].a != wanted.a || t->out[i].b != wanted.b)
            return 0;
    }
    return t->in_place || t->out[count].a == UNTOUCHED;
}

static void whole_vectors(trial *t)
{
    const int count = 3 * t->parts, root = size / 2;
    reset(t);
    EITHER(MPI_Allreduce, MPI_Iallreduce, t->source, t->out, count, t->type, t->op, MPI_COMM_WORLD);
    EXPECT(holds(t, size, 0, 3), 1);
    reset(t);
    EITHER(MPI_Reduce, MPI_Ireduce, rank == root ? t->source : t->in, rank == root ? t->out : NULL,
           count, t->type, t->op, root, MPI_COMM_WORLD);
    EXPECT(rank != root || holds(t, size, 0, 3), 1);
    reset(t);
    EITHER(MPI_Scan, MPI_Iscan, t->source, t->out, count, t->type, t->op, MPI_COMM_WORLD);
    EXPECT(holds(t, rank + 1, 0, 3), 1);
    reset(t);
    EITHER(MPI_Exscan, MPI_Iexscan, t->source, t->out, count, t->type, t->op, MPI_COMM_WORLD);
    EXPECT(rank == 0 || holds(t, rank, 0, 3), 1);
}

static void scattered(trial *t)
{
    reset(t);
    EITHER(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, t->source, t->out, 2 * t->parts,
           t->type, t->op, MPI_COMM_WORLD);
    EXPECT(holds(t, size, 2 * rank, 2), 1);

    /* Rank 1's result lies partly where its share did, and rank 2 gets nothing. */
    static const int lengths[MOST_RANKS] = {1, 3, 0, 2, 1, 3, 0, 2};
    int counts[MOST_RANKS], first = 0;
    for (int r = 0; r < size; r++) {
        counts[r] = lengths[r] * t->parts;
        first += r < rank ? lengths[r] : 0;
    }
    reset(t);
    EITHER(MPI_Reduce_scatter, MPI_Ireduce_scatter, t->source, t->out, counts, t->type, t->op,
           MPI_COMM_WORLD);
    EXPECT(holds(t, size, first, lengths[rank]), 1);
}

static void local(trial *t)
{
    for (int i = 0; i < 3; i++) {
        t->in[i] = input(0, i);
        t->out[i] = input(1, i);
    }
    MPI_Reduce_local(t->in, t->out, 3 * t->parts, t->type, t->op);
    EXPECT(holds(t, 2, 0, 3), 1);
}

/* One operation serves two types at once, and is freed before either has ended. */
static void freed_while_running(void)
{
    trial trials[2] = {{.op = composition, .type = two_doubles},
                       {.op = composition, .type = MPI_C_DOUBLE_COMPLEX}};
    MPI_Request requests[2];
    for (int i = 0; i < 2; i++) {
        reset(&trials[i]);
        MPI_Iallreduce(trials[i].in, trials[i].out, 3, trials[i].type, composition, MPI_COMM_WORLD,
                       &requests[i]);
    }
    MPI_Op_free(&composition);
    EXPECT(composition == MPI_OP_NULL, 1);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    EXPECT(holds(&trials[0], size, 0, 3) && holds(&trials[1], size, 0, 3), 1);
}

void test_reductions(void)
{
    two_doubles = contiguous(2, MPI_DOUBLE);
    MPI_Op_create(compose, 0, &composition);
    trial trials[] = {{.op = MPI_SUM, .type = MPI_DOUBLE, .parts = 2},
                      {.op = MPI_SUM, .type = MPI_C_DOUBLE_COMPLEX, .parts = 1},
                      {.op = composition, .type = two_doubles, .parts = 1}};
    for (trial *t = trials; t < trials + COUNT_OF(trials); t++) {
        for (t->in_place = 0; t->in_place < 2; t->in_place++) {
            whole_vectors(t);
            scattered(t);
        }
        local(t);
    }
    freed_while_running();
    EXPECT(told_wrongly, 0);
    MPI_Type_free(&two_doubles);
}
