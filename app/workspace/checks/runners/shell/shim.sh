#!/bin/sh
# Stands in for the program that it is named after: puts the hooks back, and runs the real one.
shims=${0%/*}
AUTOPILOT_HOOKS=${shims%/shims/*}
export AUTOPILOT_HOOKS
. "$AUTOPILOT_HOOKS/shell/restore.sh"

# It leaves PATH, or a version manager's own shim could call it back for ever.
leave_path() {
    for each; do
        while :; do
            case $PATH in
                *":$each:"*) PATH=${PATH%%":$each:"*}:${PATH#*":$each:"} ;;
                *) break ;;
            esac
        done
    done
}
PATH=:$PATH:
if [ -f "$shims/records-paths" ]; then leave_path "$AUTOPILOT_HOOKS"/shims/*; else leave_path "$shims"; fi
PATH=${PATH#:}
PATH=${PATH%:}

set -- "${AUTOPILOT_PROGRAM:-${0##*/}}" "$@"
unset AUTOPILOT_PROGRAM _
# Under its permission model, Node would refuse to start for a hook that it may not read.
case " $* $NODE_OPTIONS " in
    *" --permission "* | *" --experimental-permission "*)
        hook="--require \"$AUTOPILOT_HOOKS/node/preload.cjs\""
        NODE_OPTIONS=${NODE_OPTIONS%%"$hook"*}${NODE_OPTIONS#*"$hook"}
        ;;
esac
case " $* " in
    *" test "* | *" t "*)
        if [ -f "$shims/reader" ] && command -v "$1" >/dev/null; then
            read -r reader <"$shims/reader"
            exec "$AUTOPILOT_HOOKS/shell/python" -I -S -c \
                "import sys; sys.path.append(sys.argv[1]); from $reader import main; sys.exit(main(sys.argv[2:]))" \
                "$AUTOPILOT_HOOKS/python" "$@"
        fi
        ;;
esac
exec "$@"
