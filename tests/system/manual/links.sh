#!/usr/bin/env bash
# links.sh FOLDER checks that every link leads to a file, and that the README there names every page
# of docs/.
set -euo pipefail
cd "$1"
failed=0
for page in *.md docs/*.md; do
    while read -r target; do
        [[ -e $(dirname "$page")/$target ]] || { echo "$page links to $target" && failed=1; }
    done < <(grep -oE '\]\([^)#: ]+[)#]' "$page" | sed 's/^](//; s/.$//')
    [[ $page != docs/* ]] || grep -qF "($page)" README.md ||
        { echo "the README does not name $page" && failed=1; }
done
exit "$failed"
