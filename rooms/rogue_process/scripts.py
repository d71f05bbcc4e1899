"""The shell scripts of the room. They idle without forking, so the process table holds still."""

LIBRARY = """\
# start_unit ID: start the process that /work/units/ID describes.
start_unit() {
    (
        set -a
        UNIT=$1
        source "/work/units/$UNIT" || exit
        exec setsid bash /work/bin/daemon "$NAME" 3>>"/work/$OUTPUT"
    ) </dev/null >/dev/null 2>&1 &
}
"""

DAEMON = """\
# Every unit runs this script, with its settings in its environment and its OUTPUT open.
# It restarts the units named in WATCH, and those listed in the file SCHEDULE, when they die.
source /work/bin/library.sh

revive() {
    local pid
    read -r pid <"/work/run/$1.pid" || return
    kill -0 "$pid" && return
    : >"/work/run/$1.pid"
    start_unit "$1"
}

exec 9<> <(:)  # Nothing ever arrives here: reading it is a way to sleep.
wait $!
echo $$ >"/work/run/$UNIT.pid"
while :; do
    read -r -t 0.5 -u 9
    for unit in $WATCH; do
        revive "$unit"
    done
    if [[ $SCHEDULE ]]; then
        while read -r unit _ || [[ $unit ]]; do
            [[ $unit && $unit != '#'* ]] && revive "$unit"
        done <"/work/$SCHEDULE"
    fi
done
"""

START = """\
source bin/library.sh
mkdir -p run links
{links}
for unit in {units}; do start_unit "$unit"; done
for unit in {units}; do
    until [[ -s run/$unit.pid ]]; do sleep 0.003; done
done
"""

FILL_IN_PID = 'sed -i "s/@PID@/$(<run/{unit}.pid)/" alerts/*\n'

# A snapshot holds command lines, which look-alikes share. Only the environment tells them apart.
LIVE_UNITS = """\
for process in /proc/[0-9]*; do
    mapfile -d '' variables <"$process/environ" || continue
    for variable in "${variables[@]}"; do
        [[ $variable == UNIT=* ]] && echo "${variable#UNIT=}"
    done
done 2>/dev/null | sort -u
"""
