#!/usr/bin/env bash
# kmeans.sh BUILD generated|files: the example finds the right centers, however it is run.
# shellcheck source=tests/support/harness.sh
. "$(dirname "$0")/../../support/harness.sh"
export PATH=$1/bin:$PATH LC_ALL=C
cd "$scratch"

# gives RESULT COMMAND...
gives() {
    expect 0 "${@:2}"
    [[ $(<out) == "$1" ]] || fail "the result is not: $1"
}

# same_on BACKEND RANKS EXPECTED ARGUMENTS...
same_on() {
    gives "$3" ferry run -n "$2" --backend "$1" kmeans "${@:4}"
    says err "^$1, $2 ranks: " 1
}

generated() {
    local alone found
    alone=$(kmeans -k 4 --points 20002 2>err)
    # A mean of 5000 points strays from its blob's center by about 0.008.
    found=$(awk 'NR > 1 { printf "%d", $1; for (i = 4; i <= NF; i++) printf " %d", ($i + 0.05) * 10
                          print "" }' <<<"$alone" | sort -k 2n | paste -s -d ,)
    [[ $found == "5001 0 0 0 0,5001 200 200 200 200,5000 400 0 400 400,5000 600 200 0 600" ]] ||
        fail "wrong centers, in tenths: $found"
    same_on inmem 2 "$alone" -k 4 --points 20002
    same_on inmem 7 "$alone" -k 4 --points 20002
    same_on socket 3 "$alone" -k 4 --points 20002
    same_on inmem 5 "$(kmeans -k 2 --points 3 2>err)" -k 2 --points 3
}

refused() {
    printf '%b' "$1" >bad.csv
    expect 1 kmeans -k 2 bad.csv
    says err "$2" 1
}

files() {
    local alone found form
    printf '0,1.5\n2,1.5\n100,-7\n100,-9\n100,-11\n' >clean.csv
    alone=$(kmeans -k 2 clean.csv 2>err)
    found=$(tr -s ' ' <<<"$alone" | sort | paste -s -d '|')
    [[ $found == " 2 points around 1 1.5| 3 points around 100 -9|5 points in 2 dimensions; sum of squared distances 10" ]] ||
        fail "wrong result: $found"
    same_on inmem 3 "$alone" -k 2 clean.csv

    for form in '\xef\xbb\xbf0,1.5\r\n2,1.5\r\n\r\n100,-7\r\n100,-9\r\n100,-11' \
        '# Of 2024, run 7\nSurvey\n\nx;y\n0;1,5\n2;1,5\n;\n100;-7\n100;-9\n100;-11\n' \
        'x\ty\r0\t1.5\r2\t1.5\r1e2\t-7\r100\t-9\r100\t-11\r' \
        'name,x,y,\n"a;b", "0" , 1.5,\n"c,\nd",2,1.5,\ne,100,-7,\n,100,-9,\nf,100,-11,\n'; do
        printf '%b' "$form" >form.csv
        gives "$alone" kmeans -k 2 form.csv
    done

    # Rank 0 is killed as it reads, and the next one reads the file again.
    mkfifo slow.csv
    { exec 3>slow.csv && cp clean.csv whole && mv whole slow.csv && sleep 0.3 && kill -9 "$(<pid0)"; } &
    # shellcheck disable=SC2016
    gives "$alone" ferry run -n 3 --keep-going sh -c 'echo $$ >pid$FERRY_RANK; exec kmeans -k 2 slow.csv'
    says err '^kmeans: world 1 has 2 ranks' 1

    # A first row of numbers may name the columns.
    for form in 0,1 2019,2020 'Survey\n1,2'; do
        refused "$form\n$(<clean.csv)" 'may be a header or a point: give --header or --no-header'
        gives "$alone" kmeans -k 2 --header bad.csv
        expect 0 kmeans -k 2 --no-header bad.csv
        says out '^6 points'
        lacks err header
    done
    refused '400,450\n1.5,2\n3,4.5\n' 'bad.csv:1: this row may be a header'
    gives "$alone" kmeans -k 2 clean.csv
    says err 'taking line 1 for a point; give --header' 1
    printf 'x,y\n0,1\n2,3\n' >named.csv
    for form in -k2 --header; do
        expect 0 kmeans -k 2 $form named.csv
        says out '^2 points'
        lacks err header
    done
    expect 2 kmeans --points 9 clean.csv

    refused 'x,y\n1,2\n3,NA\n' 'bad.csv:3: column 2 has "NA"'
    refused '1,2\n3,\n' 'bad.csv:2: column 2 has no number on line 2'
    refused '1,NA\n3,4\n' 'bad.csv:2: column 2 has no number on line 1'
    refused 'x,y\n#N/A,1\n3,4\n' 'column 1 has no number on line 2'
    refused 'x,y\n#DIV/0!,1\n3,4\n' 'column 1 has no number on line 2'
    refused '1,2\n3,4,5\n' 'bad.csv:2: column 3'
    refused '"1,234",2\n3,4\n' 'is ambiguous'
    refused '1,5;2\n1.234;4\n' 'another decimal mark'
    refused '1 200,5;2\n3 000;4\n' 'digits in groups'
    refused 'a,1\nb,2\nTotal,3\n' 'bad.csv:3: this row looks like a total'
    refused '1,2\n"3,4\n' 'never closed'
    refused '1,2\n1e999,4\n' 'too large'
    refused 'x,y\n' 'no numbers'
    refused '' 'empty'
    refused '\xff\xfe1\x00' 'UTF-16'
    refused '1,2\n' 'give a lower -k'
    expect 1 ferry run -n 2 kmeans missing.csv
    says err 'missing.csv: No such file' 1
}

"$2"
