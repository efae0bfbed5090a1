# Puts the hooks into Python's and Node's variables, unless they are there.
case :${PYTHONPATH-}: in
    *":$AUTOPILOT_HOOKS/python:"*) ;;
    *) export PYTHONPATH="$AUTOPILOT_HOOKS/python${PYTHONPATH:+:$PYTHONPATH}" ;;
esac
case ${NODE_OPTIONS-} in
    *"$AUTOPILOT_HOOKS/node/"*) ;;
    *) export NODE_OPTIONS="--require \"$AUTOPILOT_HOOKS/node/preload.cjs\"${NODE_OPTIONS:+ $NODE_OPTIONS}" ;;
esac
