#!/usr/bin/env bash
# links.sh FOLDER checks that every link leads to a file and to its heading, and that the README
# there names every page of docs/. In a checkout, the files and calls that the manual names must exist.
set -euo pipefail
cd "$1"
failed=0

complain() {
    echo "$*"
    failed=1
}

anchors() {
    sed -n 's/^#\+ //p' "$1" | tr 'A-Z ' 'a-z-' | tr -cd 'a-z0-9_\n-'
}

for page in *.md docs/*.md; do
    while IFS='#' read -r file anchor; do
        target=$(dirname "$page")/${file:-$(basename "$page")}
        [[ -e $target && (-z $anchor || $'\n'$(anchors "$target")$'\n' == *$'\n'$anchor$'\n'*) ]] ||
            complain "$page links to $file#$anchor"
    done < <(grep -oE '\]\([^): ]+\)' "$page" | sed 's/^](//; s/)$//')
    [[ $page != docs/* ]] || grep -qF "($page)" README.md || complain "the README does not name $page"
done

# shellcheck disable=SC2016 # the backquotes are Markdown's
[[ ! -d core ]] || while IFS=':`' read -r page _ name _; do
    [[ -e $name ]] || grep -qrw -- "$name" include || complain "$page names $name"
done < <(grep -oE '`(ferry_[a-z_0-9]+|(core|plugins|scripts|tests|examples)/[^` ]*)`' README.md docs/*.md)

# The tour also names private functions.
# shellcheck disable=SC2016
[[ ! -d core ]] || while read -r name; do
    grep -qrw -- "$name" core plugins || complain "docs/architecture.md names $name"
done < <(grep -oE '`[a-z]+(_[a-z]+)+`' docs/architecture.md | tr -d '`')
exit "$failed"
