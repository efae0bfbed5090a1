#!/bin/sh
# Stands in for the program that it is named after: puts the hooks back, and runs the real one.
shims=${0%/*}
AUTOPILOT_HOOKS=${shims%/shims/*}
export AUTOPILOT_HOOKS
. "$AUTOPILOT_HOOKS/shell/restore.sh"

# It leaves PATH, or a version manager's own shim could call it back for ever.
PATH=:$PATH:
while :; do
    case $PATH in
        *":$shims:"*) PATH=${PATH%%":$shims:"*}:${PATH#*":$shims:"} ;;
        *) break ;;
    esac
done
PATH=${PATH#:}
PATH=${PATH%:}

set -- "${AUTOPILOT_PROGRAM:-${0##*/}}" "$@"
unset AUTOPILOT_PROGRAM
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
