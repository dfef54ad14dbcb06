#!/usr/bin/env bash
# The ferry command's help, usage errors, `ferry info`, and the hand-over to mpirun.
# shellcheck source=tests/system/launch/common.sh
. "$(dirname "$0")/common.sh"
manual=$3

expect 0 "$ferry" --version
says out '^ferry [0-9]+\.[0-9]+\.[0-9]+$' 1
expect 2 "$ferry"
expect 2 "$ferry" sail
says err "no command 'sail'"

# Every command has its help, and the man page has every command and option.
expect 0 "$ferry" --help
mapfile -t commands < <(sed -n 's/^  \([a-z]\+\)  .*/\1/p' "$scratch/out")
[ ${#commands[@]} -ge 2 ] || fail "it lists too few commands"
for command in "${commands[@]}"; do
    expect 0 "$ferry" "$command" --help
    says out "^Usage: .*ferry $command"
    grep -q "^.SH FERRY ${command^^}" "$manual" || fail "the man page lacks $command"
    while read -r option; do
        grep -qF -- "${option//-/\\-}" "$manual" || fail "the man page lacks $option"
    done < <(grep -oE -- '--[a-z-]+' "$scratch/out")
    expect 2 "$ferry" "$command" --no-such-option
    says err 'no-such-option'
    expect 0 "$ferry" "$command" -h
    says out "^Usage: .*ferry $command"
    # A word that begins with -h is no request for help.
    expect 2 "$ferry" "$command" -hostfile hosts
    says err 'no option -hostfile'
done

for ranks in 0 -1 two 2x '' 16385 99999999999999999999; do
    expect 2 "$ferry" run -n "$ranks" true
    says err "from 1 to 16384, not '$ranks'"
done
expect 2 "$ferry" run true
says err 'give the number of ranks'
expect 2 "$ferry" run -n 2
says err 'give the program'
expect 2 "$ferry" run -n
says err '-n needs a value'
expect 2 "$ferry" run -n 2 --bind sockets true
expect 2 "$ferry" run -n 2 --grace nan true
expect 2 "$ferry" run -n 2 --backend '' true
expect 2 "$ferry" run -n 2 --hosts a,b true
says err 'only on this host.* srun or mpirun'
expect 0 "$ferry" run -n 1 -b socket printenv FERRY_BACKEND
says out '^socket$' 1

expect 0 env FERRY_TIMEOUT=7s "$ferry" info
says out '^  socket +transport +ready +/.*libferry-socket.so$' 1
says out '^  timeout += 7s +\(FERRY_TIMEOUT\)$' 1
says out '^  boot.timeout += 2min +\(default\)$' 1
expect 0 env FERRY_BACKEND=absent "$ferry" info --plugins
says out '^  absent .*unavailable' 1
says out 'libferry-absent.so was not found' 1
says out '^Settings' 0
printf '\n[boot]\ntoken = blue\n' >"$scratch/my.conf"
expect 0 env FERRY_CONFIG="$scratch/my.conf" "$ferry" info --settings
says out 'boot.token += blue .*my.conf:3' 1
says out 'FERRY_BOOT_TOKEN; default ""' 1
says out '^Plugins' 0
expect 1 env FERRY_TIMEOUT=soon "$ferry" info
says err 'FERRY_TIMEOUT.*soon|soon.*FERRY_TIMEOUT' 1
says out '^Settings'
for line in --help --version info 'run --help' 'bench --time 0 -s 8' 'tune --time 0 algorithm.scan_short'; do
    for output in '>/dev/full' '>&-'; do
        expect 1 sh -c "\"\$0\" $line $output" "$ferry"
        says err 'cannot write the output' 1
    done
done
expect 2 "$ferry" --version info
expect 2 "$ferry" --help run
for command in bench tune; do
    expect 2 "$ferry" run -n 2 "$ferry" $command -n 3
    says err 'asks for 3 ranks, but the launcher has started 2'
done

# `ferry trace` overwrites no timeline, under whatever name.
expect 0 env FERRY_TRACE="$scratch/trace" "$ferry" run -n 2 "$rank" world
if grep -q libjansson "$ferry"; then
    timelines=("$scratch"/trace/*.jsonl)
    sums=$(cksum "${timelines[@]}")
    ln "${timelines[0]}" "$scratch/hard"
    ln -s "${timelines[1]}" "$scratch/soft"
    for output in "${timelines[0]}" "$scratch"/{hard,soft,world-other-rank-0.jsonl}; do
        expect 1 "$ferry" trace -o "$output" "$scratch/trace"
        says err "would take the place of a rank's timeline" 1
    done
    [ "$(cksum "${timelines[@]}")" = "$sums" ] || fail "a timeline has changed"
    expect 1 "$ferry" trace -o /dev/full "$scratch/trace"
    expect 0 "$ferry" trace -output "$scratch/merged" "$scratch/trace"
    test -s "$scratch/merged"
fi

# The launcher gets the arguments as they were, and none of an outer job's ranks.
cat >"$scratch/launcher" <<'END'
#!/bin/sh
printf '[%s]' "$@" "$FERRY_BACKEND" "${FERRY_RANK:-none}"
END
chmod +x "$scratch/launcher"
expect 0 env FERRY_RANK=1 "$ferry" run -n 3 --backend mpi --mpirun "$scratch/launcher" prog 'a b' "\$c"
says out '^\[-n\]\[3\]\[prog\]\[a b\]\[[$]c\]\[mpi\]\[none\]$' 1
expect 0 env FERRY_MPIRUN="$scratch/launcher" FERRY_BACKEND='sharp, mpi' "$ferry" run -n 2 prog
says out '^\[-n\]\[2\]\[prog\]' 1
expect 0 env FERRY_MPIRUN="$scratch/launcher" "$ferry" run -n 2 --backend mpix echo here
says out '^here$' 2
expect 127 "$ferry" run -n 2 --backend mpi --mpirun "$scratch/absent" prog
says err "cannot run MPI's launcher"
expect 2 "$ferry" run -n 2 --backend mpi --mpirun "$scratch/launcher" prog : other
