/* Commits, copies, describes and frees datatypes, and keeps their names and attributes. */
#include "datatypes/datatype.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

void datatype_drop(type_info *type)
{
    if (!type || datatype_is_permanent(type) || --type->holders > 0)
        return;

    for (size_t i = 0; i < type->component_count; i++)
        datatype_drop(type->components[i].type);
    layout_pool_free(&type->layouts);
    free(handle_free(type->handle));
}

void datatype_commit(type_info *type)
{
    if (type->is_committed)
        return;
    type->is_committed = true;
    type->is_plain = shape_is_run(type->shape) && type->shape.offset == 0 &&
                     type->extent == (MPI_Aint)type->size;
}

ENTRY(Type_commit, MPI_Datatype *datatype)
{
    type_info *type = NULL;
    NEED(GIVEN(datatype));
    NEED(datatype_find(*datatype, &type));
    datatype_commit(type);
    return MPI_SUCCESS;
}

static int release(MPI_Datatype *datatype)
{
    type_info *type = NULL;
    TRY(GIVEN(datatype));
    TRY(datatype_find(*datatype, &type));
    TRY(REQUIRE(!datatype_is_permanent(type), MPI_ERR_TYPE,
                "a predefined datatype cannot be freed"));
    TRY(REQUIRE(type->program_holders > 0, MPI_ERR_TYPE, "the datatype was freed already"));
    if (type->program_holders == 1)
        TRY(attributes_clear(&type->attributes, *datatype));
    type->program_holders--;
    datatype_drop(type);
    *datatype = MPI_DATATYPE_NULL;
    return MPI_SUCCESS;
}

ENTRY(Type_free, MPI_Datatype *datatype)
{
    return END(release(datatype));
}

ENTRY(Type_dup, MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    NEED(datatype_construct(MPI_COMBINER_DUP, NULL, 0, &oldtype, 1, newtype));
    type_info *const copy = handle_find(HANDLE_DATATYPE, *newtype);
    const type_info *const old = copy->components[0].type;
    if (old->is_committed)
        datatype_commit(copy);
    const int code = attributes_copy(&old->attributes, oldtype, &copy->attributes);
    if (code != MPI_SUCCESS)
        (void)release(newtype);
    return END(code);
}

/* ---- Envelopes and contents ----------------------------------------------------------------- */

typedef struct {
    MPI_Count numbers[CONTENT_KINDS], types;
} envelope;

static int find_envelope(MPI_Datatype datatype, bool is_wide, type_info **type, envelope *found)
{
    TRY(datatype_find(datatype, type));
    *found =
        (envelope){.types = datatype_is_permanent(*type) ? 0 : (MPI_Count)(*type)->component_count};
    for (size_t i = 0; i < (*type)->number_count; i++)
        found->numbers[(*type)->number_kinds[i]]++;
    return REQUIRE(
        is_wide || (found->numbers[CONTENT_LARGE_COUNT] == 0 && (*type)->number_count <= INT_MAX),
        MPI_ERR_TYPE, "the datatype has large counts: use the call that ends in _c");
}

ENTRY(Type_get_envelope, MPI_Datatype datatype, int *num_integers, int *num_addresses,
      int *num_datatypes, int *combiner)
{
    type_info *type = NULL;
    envelope found;
    NEED(find_envelope(datatype, false, &type, &found));
    NEED(GIVE(num_integers, (int)found.numbers[CONTENT_INTEGER]));
    NEED(GIVE(num_addresses, (int)found.numbers[CONTENT_ADDRESS]));
    NEED(GIVE(num_datatypes, (int)found.types));
    return END(GIVE(combiner, type->combiner));
}

ENTRY(Type_get_envelope_c, MPI_Datatype datatype, MPI_Count *num_integers, MPI_Count *num_addresses,
      MPI_Count *num_large_counts, MPI_Count *num_datatypes, int *combiner)
{
    type_info *type = NULL;
    envelope found;
    NEED(find_envelope(datatype, true, &type, &found));
    NEED(GIVE(num_integers, found.numbers[CONTENT_INTEGER]));
    NEED(GIVE(num_addresses, found.numbers[CONTENT_ADDRESS]));
    NEED(GIVE(num_large_counts, found.numbers[CONTENT_LARGE_COUNT]));
    NEED(GIVE(num_datatypes, found.types));
    return END(GIVE(combiner, type->combiner));
}

static int check_room(const void *array, MPI_Count room, MPI_Count needed, const char *name)
{
    TRY(REQUIRE(room >= needed, MPI_ERR_ARG, "`%s` has room for %ld, but the datatype has %ld",
                name, room, needed));
    return check_array(array, needed, name);
}

static int give_contents(MPI_Datatype datatype, bool is_wide, envelope room, int *integers,
                         MPI_Aint *addresses, MPI_Count *large_counts, MPI_Datatype *datatypes)
{
    type_info *type = NULL;
    envelope needed;
    TRY(find_envelope(datatype, is_wide, &type, &needed));
    TRY(REQUIRE(type->combiner != MPI_COMBINER_NAMED, MPI_ERR_TYPE,
                "a predefined datatype has no contents"));
    TRY(check_room(integers, room.numbers[CONTENT_INTEGER], needed.numbers[CONTENT_INTEGER],
                   "integers"));
    TRY(check_room(addresses, room.numbers[CONTENT_ADDRESS], needed.numbers[CONTENT_ADDRESS],
                   "addresses"));
    TRY(check_room(large_counts, room.numbers[CONTENT_LARGE_COUNT],
                   needed.numbers[CONTENT_LARGE_COUNT], "large_counts"));
    TRY(check_room(datatypes, room.types, needed.types, "datatypes"));
    MPI_Count *wide[CONTENT_KINDS] = {
        [CONTENT_ADDRESS] = addresses, [CONTENT_LARGE_COUNT] = large_counts};
    for (size_t i = 0; i < type->number_count; i++) {
        if (type->number_kinds[i] == CONTENT_INTEGER)
            *integers++ = (int)type->numbers[i];
        else
            *wide[type->number_kinds[i]]++ = type->numbers[i];
    }
    for (MPI_Count i = 0; i < needed.types; i++) {
        type_info *const part = type->components[i].type;
        datatype_hold(part);
        part->program_holders += !datatype_is_permanent(part);
        datatypes[i] = part->handle;
    }
    return MPI_SUCCESS;
}

ENTRY(Type_get_contents, MPI_Datatype datatype, int max_integers, int max_addresses,
      int max_datatypes, int integers[], MPI_Aint addresses[], MPI_Datatype datatypes[])
{
    const envelope room = {{max_integers, max_addresses}, max_datatypes};
    return END(give_contents(datatype, false, room, integers, addresses, NULL, datatypes));
}

ENTRY(Type_get_contents_c, MPI_Datatype datatype, MPI_Count max_integers, MPI_Count max_addresses,
      MPI_Count max_large_counts, MPI_Count max_datatypes, int integers[], MPI_Aint addresses[],
      MPI_Count large_counts[], MPI_Datatype datatypes[])
{
    const envelope room = {{max_integers, max_addresses, max_large_counts}, max_datatypes};
    return END(give_contents(datatype, true, room, integers, addresses, large_counts, datatypes));
}

/* ---- Names and attributes ------------------------------------------------------------------- */

ENTRY(Type_set_name, MPI_Datatype datatype, const char *type_name)
{
    type_info *type = NULL;
    NEED(datatype_find(datatype, &type));
    NEED(GIVEN(type_name));
    (void)snprintf(type->name, sizeof type->name, "%s", type_name);
    return MPI_SUCCESS;
}

ENTRY(Type_get_name, MPI_Datatype datatype, char *type_name, int *resultlen)
{
    type_info *type = NULL;
    NEED(datatype_find(datatype, &type));
    return END(give_text(type->name, type_name, MPI_MAX_OBJECT_NAME, resultlen));
}

ENTRY(Type_create_keyval, MPI_Type_copy_attr_function *copy_fn,
      MPI_Type_delete_attr_function *delete_fn, int *keyval, void *extra_state)
{
    return END(keyval_create(HANDLE_DATATYPE, copy_fn, delete_fn, extra_state, keyval));
}

ENTRY(Type_free_keyval, int *keyval)
{
    return END(keyval_free(HANDLE_DATATYPE, keyval));
}

ENTRY(Type_set_attr, MPI_Datatype datatype, int keyval, void *attribute_val)
{
    type_info *type = NULL;
    NEED(datatype_find(datatype, &type));
    return END(attribute_set(&type->attributes, HANDLE_DATATYPE, datatype, keyval, attribute_val,
                             VALUE_POINTER));
}

ENTRY(Type_get_attr, MPI_Datatype datatype, int keyval, void *attribute_val, int *flag)
{
    type_info *type = NULL;
    NEED(datatype_find(datatype, &type));
    return END(attribute_get(&type->attributes, HANDLE_DATATYPE, keyval, attribute_val, flag,
                             VALUE_POINTER));
}

ENTRY(Type_delete_attr, MPI_Datatype datatype, int keyval)
{
    type_info *type = NULL;
    NEED(datatype_find(datatype, &type));
    return END(attribute_delete(&type->attributes, HANDLE_DATATYPE, datatype, keyval));
}

/* ---- Addresses ------------------------------------------------------------------------------ */

ENTRY(Get_address, const void *location, MPI_Aint *address)
{
    return END(GIVE(address, (MPI_Aint)location));
}

ENTRY_OF(MPI_Aint, Aint_add, MPI_Aint base, MPI_Aint disp)
{
    return (MPI_Aint)((uintptr_t)base + (uintptr_t)disp);
}

ENTRY_OF(MPI_Aint, Aint_diff, MPI_Aint addr1, MPI_Aint addr2)
{
    return (MPI_Aint)((uintptr_t)addr1 - (uintptr_t)addr2);
}
