/* What Fortran needs of the C library: its kinds of numbers, its handles and statuses, and the
 * functions that MPICH's libmpichfort calls besides the standard's. */
#include "communicators/communicator.h"
#include "datatypes/datatype.h"
#include "messages/generalized.h"
#include "rma/window.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

/* ---- Kinds ---------------------------------------------------------------------------------- */

/* As gfortran selects them: the first with enough digits and range. */
static const struct {
    int class, precision, range;
    MPI_Datatype type;
} kinds[] = {
    {MPI_TYPECLASS_INTEGER, 0, 2, MPI_INTEGER1},
    {MPI_TYPECLASS_INTEGER, 0, 4, MPI_INTEGER2},
    {MPI_TYPECLASS_INTEGER, 0, 9, MPI_INTEGER4},
    {MPI_TYPECLASS_INTEGER, 0, 18, MPI_INTEGER8},
    {MPI_TYPECLASS_REAL, FLT_DIG, 37, MPI_REAL4},
    {MPI_TYPECLASS_REAL, DBL_DIG, 307, MPI_REAL8},
    {MPI_TYPECLASS_REAL, LDBL_DIG, 4931, MPI_LONG_DOUBLE},
    {MPI_TYPECLASS_REAL, 33, 4931, MPI_REAL16},
    {MPI_TYPECLASS_COMPLEX, FLT_DIG, 37, MPI_COMPLEX8},
    {MPI_TYPECLASS_COMPLEX, DBL_DIG, 307, MPI_COMPLEX16},
    {MPI_TYPECLASS_COMPLEX, LDBL_DIG, 4931, MPI_C_LONG_DOUBLE_COMPLEX},
    {MPI_TYPECLASS_COMPLEX, 33, 4931, MPI_COMPLEX32},
};

enum { KINDS = sizeof kinds / sizeof *kinds };

ENTRY(Type_match_size, int typeclass, int size, MPI_Datatype *datatype)
{
    for (int i = KINDS; i-- > 0;)
        if (kinds[i].class == typeclass &&
            (int)datatypes_predefined[ABI_TYPE_NUMBER(kinds[i].type)].size == size)
            return END(GIVE(datatype, kinds[i].type));
    return END(FAIL(MPI_ERR_ARG, "no type of class %d has %d bytes", typeclass, size));
}

/* The program cannot free these types, so the same arguments give the same one. */
typedef struct kind_type {
    struct kind_type *next;
    int combiner, arguments[2];
    MPI_Datatype handle;
} kind_type;

static int find_kind(int class, kind_type wanted, MPI_Datatype *newtype)
{
    static kind_type *known;
    for (const kind_type *each = known; each; each = each->next)
        if (each->combiner == wanted.combiner &&
            memcmp(each->arguments, wanted.arguments, sizeof wanted.arguments) == 0)
            return GIVE(newtype, each->handle);
    const int precision = wanted.arguments[0], range = wanted.arguments[1];
    int i = 0;
    while (i < KINDS &&
           (kinds[i].class != class || kinds[i].precision < precision || kinds[i].range < range))
        i++;
    TRY(REQUIRE(i < KINDS, MPI_ERR_ARG, "no kind has that precision and range"));
    const bool is_integer = class == MPI_TYPECLASS_INTEGER;
    const type_argument given = {CONTENT_INTEGER, NUMBERS(wanted.arguments + is_integer),
                                 2 - is_integer};
    TRY(datatype_construct(wanted.combiner, &given, 1, &kinds[i].type, 1, newtype));
    datatype_commit(handle_find(HANDLE_DATATYPE, *newtype));
    wanted.handle = *newtype;
    wanted.next = known;
    kind_type *const kept = malloc(sizeof *kept);
    if (kept)
        known = memcpy(kept, &wanted, sizeof wanted);
    return MPI_SUCCESS;
}

static int create_kind(int class, int combiner, int precision, int range, MPI_Datatype *newtype)
{
    objects_lock();
    const int code = find_kind(
        class, (kind_type){.combiner = combiner, .arguments = {precision, range}}, newtype);
    objects_unlock();
    return code;
}

ENTRY(Type_create_f90_integer, int r, MPI_Datatype *newtype)
{
    return END(create_kind(MPI_TYPECLASS_INTEGER, MPI_COMBINER_F90_INTEGER, 0, r, newtype));
}

ENTRY(Type_create_f90_real, int p, int r, MPI_Datatype *newtype)
{
    return END(create_kind(MPI_TYPECLASS_REAL, MPI_COMBINER_F90_REAL, p, r, newtype));
}

ENTRY(Type_create_f90_complex, int p, int r, MPI_Datatype *newtype)
{
    return END(create_kind(MPI_TYPECLASS_COMPLEX, MPI_COMBINER_F90_COMPLEX, p, r, newtype));
}

/* ---- Handles and statuses, which are the same in both languages ----------------------------- */

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types */
#define SAME_HANDLE(name, type)                 \
    ENTRY_OF(MPI_Fint, name##_c2f, type handle) \
    {                                           \
        return handle;                          \
    }                                           \
    ENTRY_OF(type, name##_f2c, MPI_Fint handle) \
    {                                           \
        return handle;                          \
    }

#define SAME_STATUS(name, from_type, to_type)       \
    ENTRY(name, const from_type *from, to_type *to) \
    {                                               \
        return END(copy_status(from, to));          \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

static int copy_status(const void *from, void *to)
{
    TRY(check_status(from));
    TRY(check_status(to));
    memmove(to, from, sizeof(MPI_Status));
    return MPI_SUCCESS;
}

SAME_HANDLE(Comm, MPI_Comm)
SAME_HANDLE(Errhandler, MPI_Errhandler)
SAME_HANDLE(Group, MPI_Group)
SAME_HANDLE(Info, MPI_Info)
SAME_HANDLE(Message, MPI_Message)
SAME_HANDLE(Op, MPI_Op)
SAME_HANDLE(Request, MPI_Request)
SAME_HANDLE(Type, MPI_Datatype)
SAME_HANDLE(Win, MPI_Win)

SAME_STATUS(Status_c2f, MPI_Status, MPI_Fint)
SAME_STATUS(Status_f2c, MPI_Fint, MPI_Status)
SAME_STATUS(Status_c2f08, MPI_Status, MPI_F08_status)
SAME_STATUS(Status_f082c, MPI_F08_status, MPI_Status)
SAME_STATUS(Status_f2f08, MPI_Fint, MPI_F08_status)
SAME_STATUS(Status_f082f, MPI_F08_status, MPI_Fint)

/* ---- For libmpichfort ----------------------------------------------------------------------- */

#pragma GCC visibility push(default)

/* The Fortran library has objects of these names too, and the dynamic linker picks one for both. */
MPI_F08_status MPIR_F08_MPI_STATUS_IGNORE_OBJ, MPIR_F08_MPI_STATUSES_IGNORE_OBJ[1];

int MPII_Comm_set_attr(MPI_Comm comm, int keyval, void *value, value_form form);
int MPII_Comm_get_attr(MPI_Comm comm, int keyval, void *place, int *flag, value_form form);
int MPII_Type_set_attr(MPI_Datatype datatype, int keyval, void *value, value_form form);
int MPII_Type_get_attr(MPI_Datatype datatype, int keyval, void *place, int *flag, value_form form);
int MPII_Win_set_attr(MPI_Win win, int keyval, void *value, value_form form);
int MPII_Win_get_attr(MPI_Win win, int keyval, void *place, int *flag, value_form form);
void MPII_Keyval_set_proxy(int keyval, copy_proxy *copy, delete_proxy *erase);
void MPII_Grequest_set_lang_f77(MPI_Request request);

#pragma GCC visibility pop

MPI_Fint *MPI_F_STATUS_IGNORE, *MPI_F_STATUSES_IGNORE; /* which the Fortran library sets */
MPI_F08_status *MPI_F08_STATUS_IGNORE = &MPIR_F08_MPI_STATUS_IGNORE_OBJ;
MPI_F08_status *MPI_F08_STATUSES_IGNORE = MPIR_F08_MPI_STATUSES_IGNORE_OBJ;

int MPII_Comm_set_attr(MPI_Comm comm, int keyval, void *value, value_form form)
{
    return finish(comm, "MPI_Comm_set_attr", communicator_set_attribute(comm, keyval, value, form));
}

int MPII_Comm_get_attr(MPI_Comm comm, int keyval, void *place, int *flag, value_form form)
{
    return finish(comm, "MPI_Comm_get_attr",
                  communicator_get_attribute(comm, keyval, place, flag, form));
}

int MPII_Type_set_attr(MPI_Datatype datatype, int keyval, void *value, value_form form)
{
    type_info *type = NULL;
    int code = datatype_find(datatype, &type);
    if (code == MPI_SUCCESS)
        code = attribute_set(&type->attributes, HANDLE_DATATYPE, datatype, keyval, value, form);
    return finish(MPI_COMM_WORLD, "MPI_Type_set_attr", code);
}

int MPII_Type_get_attr(MPI_Datatype datatype, int keyval, void *place, int *flag, value_form form)
{
    type_info *type = NULL;
    int code = datatype_find(datatype, &type);
    if (code == MPI_SUCCESS)
        code = attribute_get(&type->attributes, HANDLE_DATATYPE, keyval, place, flag, form);
    return finish(MPI_COMM_WORLD, "MPI_Type_get_attr", code);
}

int MPII_Win_set_attr(MPI_Win win, int keyval, void *value, value_form form)
{
    return window_finish(win, "MPI_Win_set_attr", window_set_attribute(win, keyval, value, form));
}

int MPII_Win_get_attr(MPI_Win win, int keyval, void *place, int *flag, value_form form)
{
    return window_finish(win, "MPI_Win_get_attr",
                         window_get_attribute(win, keyval, place, flag, form));
}

void MPII_Keyval_set_proxy(int keyval, copy_proxy *copy, delete_proxy *erase)
{
    keyval_set_proxies(keyval, copy, erase);
}

void MPII_Grequest_set_lang_f77(MPI_Request request)
{
    generalized_use_fortran(request);
}
