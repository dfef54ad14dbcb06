/* Patterns that pass strided data round a ring, described by MPI's derived datatypes. A length
 * counts the bytes that travel. */
#include "race.h"

#ifdef HAS_MPI_Type_create_subarray
#include <math.h>
#include <stddef.h>

enum { COLUMNS = 9, DEPTH = 5 };

/* Its position and its id travel. */
typedef struct {
    double position[3], velocity[3];
    int id;
} particle;

enum { PARTICLE_BYTES = 3 * sizeof(double) + sizeof(int) };

static int elements(const heat *now, size_t bytes_each)
{
    const size_t whole = now->count * sizeof(float) / bytes_each;
    return whole > 0 ? (int)whole : 1;
}

static int first_value(const heat *now, int writer)
{
    return now->turn % 1000 + writer;
}

static void pass_on(const heat *now, int count)
{
    MPI_Sendrecv(now->in, count, now->type, now->right, 0, now->out, count, now->type, now->left, 0,
                 now->on, MPI_STATUS_IGNORE);
}

/* The doubles that travel are `runs` runs of `length`, which start `stride` apart. */
static inline void exchange_runs(const heat *now, int runs, int length, int stride)
{
    double *const in = (void *)now->in;
    const double *const out = (void *)now->out;
    const int mine = first_value(now, now->rank);
    const int theirs = first_value(now, now->left);
    for (int run = 0; run < runs; run++)
        for (int i = 0; i < length; i++)
            in[run * stride + i] = mine + run * length + i;
    pass_on(now, 1);
    int wrong = 0;
    for (int run = 0; run < runs; run++)
        for (int i = 0; i < length; i++)
            wrong |= out[run * stride + i] != theirs + run * length + i;
    if (wrong)
        fail_check(now);
}

static void begin_column(heat *now)
{
    MPI_Type_vector(elements(now, sizeof(double)), 1, COLUMNS, MPI_DOUBLE, &now->type);
    MPI_Type_commit(&now->type);
}

static void column(heat *now)
{
    exchange_runs(now, elements(now, sizeof(double)), 1, COLUMNS);
}

static int side_of_face(const heat *now)
{
    return (int)sqrt(elements(now, sizeof(double)));
}

static void begin_face(heat *now)
{
    const int side = side_of_face(now);
    MPI_Type_create_subarray(3, (int[]){side, DEPTH, side}, (int[]){side, 1, side},
                             (int[]){0, 0, 0}, MPI_ORDER_C, MPI_DOUBLE, &now->type);
    MPI_Type_commit(&now->type);
}

static void face(heat *now)
{
    const int side = side_of_face(now);
    exchange_runs(now, side, side, DEPTH * side);
}

static void begin_structs(heat *now)
{
    const MPI_Aint places[] = {offsetof(particle, position), offsetof(particle, id)};
    MPI_Datatype fields;
    MPI_Type_create_struct(2, (int[]){3, 1}, places, (MPI_Datatype[]){MPI_DOUBLE, MPI_INT},
                           &fields);
    MPI_Type_create_resized(fields, 0, sizeof(particle), &now->type);
    MPI_Type_free(&fields);
    MPI_Type_commit(&now->type);
}

static void structs(heat *now)
{
    particle *const in = (void *)now->in;
    const particle *const out = (void *)now->out;
    const int count = elements(now, PARTICLE_BYTES);
    for (int i = 0, id = first_value(now, now->rank); i < count; i++, id++) {
        in[i].id = id;
        for (int axis = 0; axis < 3; axis++)
            in[i].position[axis] = id + axis;
    }
    pass_on(now, count);
    int wrong = 0;
    for (int i = 0, id = first_value(now, now->left); i < count; i++, id++) {
        wrong |= out[i].id != id;
        for (int axis = 0; axis < 3; axis++)
            wrong |= out[i].position[axis] != id + axis;
    }
    if (wrong)
        fail_check(now);
}

static void end_type(heat *now)
{
    MPI_Type_free(&now->type);
}
#endif

static const pattern patterns[] = {
#ifdef HAS_MPI_Type_create_subarray
    {"column", column, .shares = COLUMNS, .lengths = 5, begin_column, end_type},
    {"face", face, .shares = DEPTH, .lengths = 5, begin_face, end_type},
    {"structs", structs, .shares = sizeof(particle) / PARTICLE_BYTES, .lengths = 5, begin_structs,
     end_type},
#endif
    {0},
};

const subject datatypes = {"datatypes", .patterns = patterns};
