# Sets two of gpu-race's outputs side by side, as lines of `what <tab> result`: first the rival's file,
# which may be empty, and then ours. The variables are title, form (replayed or called), lengths,
# and judged, which adds the targets.
BEGIN {
    count = split(lengths, bytes, ",")
    printf "%s: us %s\t", title, form
    for (i = 1; i <= count; i++)
        printf "%-22s", bytes[i] / 1024 " KiB"
    print ""
    first = form == "replayed" ? 2 : 3
}

FILENAME == ARGV[1] {
    for (i = first; i <= NF; i += 2)
        rival[$1, i] = $i
    next
}

{
    kind = $1 ~ /^(allreduce|reduce_scatter|allgather$)/ ? 1 : 2
    printf "  %s\t", $1
    for (i = first; i <= NF; i += 2) {
        if (rival[$1, i] <= 0 || $i <= 0) {
            printf "%-22s", sprintf("-/%.1f", $i)
            continue
        }
        ratio = rival[$1, i] / $i
        printf "%-22s", sprintf("%.1f/%.1f=%.2f", rival[$1, i], $i, ratio)
        logs[kind] += log(ratio)
        if (cells[kind]++ == 0 || ratio < least[kind])
            least[kind] = ratio
    }
    print ""
}

END {
    split("allreduce, allgather, reduce_scatter|the other calls", names, "|")
    for (kind = 1; kind <= 2; kind++) {
        if (!cells[kind])
            continue
        mean = exp(logs[kind] / cells[kind])
        verdict = !judged ? "" : mean >= 2 && least[kind] >= 1 ? "met, " : "MISSED, "
        printf "  %s%s\t%sgeometric mean %.2f%s, least %.2f%s, of %d cells\n", judged ? "target: " : "",
            names[kind], verdict, mean, judged ? " of 2" : "", least[kind], judged ? " of 1" : "", cells[kind]
    }
}
