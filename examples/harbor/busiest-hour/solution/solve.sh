#!/bin/bash
cut -d' ' -f1 /app/requests.log | date -u -f - +%FT%H | sort | uniq -c | sort -rn |
    awk 'NR == 1 { print $2 }' >/app/busiest.txt
