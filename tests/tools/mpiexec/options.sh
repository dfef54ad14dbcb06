#!/usr/bin/env bash
# options.sh BUILD: ferry-mpiexec does what the command lines of other mpiexecs ask, or refuses them.
# shellcheck disable=SC2016,SC2086 source=tests/support/harness.sh
. "$(dirname "$0")/../../support/harness.sh"
PATH=$1/bin:$PATH
cd "$scratch"

printf '\xef\xbb\xbf# this host\r\n\r\nlocalhost slots = 2 max_slots=4 # all of it\r\n' >open-mpi-hosts
printf '%s:1\n127.0.0.1' "$(hostname)" >mpich-hosts
while read -r line; do
    expect 0 ferry-mpiexec $line sh -c 'echo $FERRY_RANK of $FERRY_SIZE' </dev/null
    says out '^[01] of 2$' 2
    lacks err .
done <<END
-n 2 --oversubscribe --allow-run-as-root
--allow-run-as-root -np 2 --
--np=2 --bind-to none --map-by core:oversubscribe
-n2 -bind-to core -genvall -launcher fork
-host localhost -np 2
-np 2 -hosts LOCALHOST:4,127.0.0.1
-H localhost:2
--hostfile open-mpi-hosts
-f mpich-hosts
-ppn 2
-ppn 4 -n 2
--map-by ppr:2:node
--ranks 2 --backend inmem --bind none --grace 1 --mca btl self,vader
END

mkdir there
show='echo "$FERRY_RANK $FERRY_APPNUM ${PWD##*/} [$A] [$B] [$C] [$D]"'
expect 0 env D=passed ferry-mpiexec -genv A 'a b' -x D -n 1 -env B -1 sh -c "$show" : \
    -wdir there -x C=c=d -env A=own -n 2 sh -c "$show"
says out "^0 0 ${scratch##*/} \\[a b\\] \\[-1\\] \\[c=d\\] \\[passed\\]\$" 1
says out '^[12] 1 there \[own\] \[\] \[c=d\] \[passed\]$' 2
says out . 3
printf '#!/bin/sh\nprintf "[%%s]" "$@"\n' >words
chmod +x words
expect 0 ferry-mpiexec -n 1 words -n 3 -h ''
says out '^\[-n\]\[3\]\[-h\]\[\]$' 1

# A real MPI's launcher gets every program, each behind `ferry exec`.
expect 0 ferry-mpiexec --mpirun ./words -n 1 one : -n 2 -wdir there -env A 'a b' two x
says out '^\[-n\]\[1\]\[/.*/ferry\]\[exec\]\[--env=FERRY_APPNUM=0\]\[one\]\[:\]\[-n\]\[2\]' 1
says out '=1\]\[--env\]\[A=a b\]\[--wdir\]\[there\]\[two\]\[x\]$' 1
expect 0 ferry exec --env A=1 --wdir there --env=B=2 sh -c 'echo "$A $B ${PWD##*/}"'
says out '^1 2 there$' 1
# And a rank can hand a job to one.
printf '#!/bin/sh\necho "[$PMI_FD$OMPI_MCA_pml]"\n' >launcher
chmod +x launcher
expect 0 ferry-mpiexec -n 1 ferry run -n 1 --mpirun ./launcher x
says out '^\[\]$' 1

printf 'localhost\nelsewhere.invalid:2\n' >two-hosts
: >no-hosts
while IFS='|' read -r status line cause; do
    expect $status ferry-mpiexec $line </dev/null
    says err "$cause" 1
    [ ! -e ran ] || fail "the program has run"
done <<'END'
2|-n 2 -host localhost,elsewhere.invalid touch ran|'elsewhere.invalid' is not this host.*srun ferry exec
2|-n 2 -hostfile two-hosts touch ran|two-hosts:2: 'elsewhere.invalid' is not this host
2|-n 2 -hostfile no-hosts touch ran|names no host
2|-n 2 -hostfile absent touch ran|cannot read the host file absent
2|-host localhost:many touch ran|'many' is no number of slots
2|-n 2 -l touch ran|no option -l$
2|-n 2 -hots localhost touch ran|no option -hots
2|-n 2 --bind-to nowhere touch ran|--bind-to takes one of
2|-n 0 touch ran|from 1 to 16384, not '0'
2|-n 16384 touch ran : -n 1 true|16384 ranks at most
2|touch ran|give the number of ranks
2|-n 1 touch ran :|give the program
2|-n 2 -env A|takes a name and a value
2|-np|needs a value
127|-n 2 -wdir absent touch ran|cannot run 'touch' in the folder absent: No such
127|-n 1 true : -n 1 absent-program|cannot run 'absent-program'
END
expect 1 sh -c 'ferry-mpiexec --version >/dev/full'
expect 7 ferry-mpiexec -n 1 true : -n 1 sh -c 'exit 7'
says err '^ferry-mpiexec: rank 1 .* status 7' 1
