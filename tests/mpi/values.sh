#!/usr/bin/env bash
# values.sh INCLUDE_FOLDER MPICH_WRAPPER: mpi.h has the values, layouts and prototypes of MPICH's.
# shellcheck source=tests/support/harness.sh
. "$(dirname "$0")/../support/harness.sh"
include=$1 mpich=$2
cd "$scratch"

{
    cat <<'END'
#include <mpi.h>
#include <stddef.h>
#include <stdio.h>
#define SHOW(what) printf("%s %ld\n", #what, (long)(what));
int main(void) {
END
    sed -nE '/MPI_DUP_FN/!s/^#define (MPIX?_\w+) .*/SHOW(\1)/p' "$include/mpi_values.h"
    for type in Comm Datatype Errhandler Group File Info Message Op Request Win Aint Count Offset Fint Status F08_status; do
        echo "SHOW(sizeof(MPI_$type))"
    done
    for field in count_lo count_hi_and_cancelled MPI_SOURCE MPI_TAG MPI_ERROR; do
        echo "SHOW(offsetof(MPI_Status, $field))"
    done
    echo '}'
} >values.c
expect 0 cc -I "$include" values.c -o ours
expect 0 "$mpich" values.c -o theirs
[ "$(./ours | wc -l)" -gt 200 ] || fail "too few values were found"
diff <(./theirs) <(./ours) || fail "MPICH's values (<) are not Ferry's (>)"

# After MPICH's header, a declaration of another type is an error. It has macros for some calls.
{
    echo '#include <mpi.h>'
    cc -E -P "$include/mpi.h" | tr '\n;' ' \n' | sed -nE 's/^ *(\w+) (MPI_\w+)(\(.*)/\1 (\2)\3;/p'
} >prototypes.c
[ "$(wc -l <prototypes.c)" -gt 400 ] || fail "too few prototypes were found"
expect 0 "$mpich" -w -fsyntax-only prototypes.c
sed -i 's/(MPI_Barrier)(MPI_Comm/(MPI_Barrier)(long/' prototypes.c
expect failure "$mpich" -w -fsyntax-only prototypes.c
