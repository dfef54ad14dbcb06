#!/usr/bin/env bash
# Debian's tests of ScaLAPACK, PBLAS and BLACS, as they were built for MPICH, pass on 4 ranks.
# scripts/test-mpi-programs runs this, with Ferry on PATH.
# shellcheck source=tests/support/harness.sh
. "$(dirname "$0")/../../support/harness.sh"
tests=$(dpkg -L scalapack-mpi-test | grep '/mpich-tests$')
cd "$scratch"
cp "$tests"/{.,PBLAS,BLACS}/*.dat .

# ScaLAPACK's estimates of condition numbers branch on uninitialised memory, so its LU and LLT tests
# can deadlock on any MPI. They run without those.
sed -i '/Test Cond\. Est\./s/^T/F/' LU.dat LLT.dat

# run STATUS PROGRAM. The programs exit with 0 when checks fail, so their reports decide.
run() {
    FERRY_LOG=info patience=120 expect "$1" ferry-mpiexec -n 4 "$2"
    says err 'info: inmem serves world$' 4
}

for program in "$tests"/x[sdcz]*; do
    run 0 "$program"
    case $program in
    *hseqr) says out ' PASSED$' 1 ;;
    *svd) says out '^Passed ' 18 ;;
    *)
        says out '^ *[1-9][0-9]* tests completed and passed'
        says out '^ *0 tests completed and failed'
        lacks out '^ *[1-9][0-9]* tests completed and failed'
        ;;
    esac
done

# A row of the summary has a routine, and its tests in all, passed, failed and skipped.
for program in "$tests"/PBLAS/[sdcz]pb[123]tst; do
    run 0 "$program"
    says out 'End of Tests'
    says out '^  \|  P[A-Z0-9]+ +([1-9][0-9]*) +\1 +0 +0$' "$(grep -c '^  |' out)"
    says out '^  \|'
done

# Their last test is of MPI_Abort, with the code -1.
for program in "$tests"/x[CF]btest; do
    run 255 "$program"
    says out ' [1-9][0-9]* PASSED, .* 0 FAILED' 22
    says out 'FAILED' 22
    says out 'The final auxiliary test is for BLACS_ABORT'
    says err 'MPI_Abort: the program aborted with error code -1'
done
