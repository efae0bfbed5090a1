# Sourced before a check's command. The arguments are the programs that it calls by path.
export AUTOPILOT_REPORTS=$AUTOPILOT_HOOKS/reports
pwd -P >"$AUTOPILOT_HOOKS/workspace"
source "$AUTOPILOT_HOOKS/shell/restore.sh"

# Keeps the shims first on PATH, also after `source .venv/bin/activate`. A missing program gets none.
_autopilot_shims() {
    [[ ${PATH-} == "${_autopilot_path-}" ]] && return
    local shim first= rest=:${PATH-}:
    for shim in "$AUTOPILOT_HOOKS"/shims/*; do
        rest=${rest//":$shim:"/:}
    done
    rest=${rest#:} rest=${rest%:}
    PATH=$rest
    for shim in "$AUTOPILOT_HOOKS"/shims/*; do
        if type -P "${shim##*/}"; then first+=$shim:; fi
    done
    PATH=$first$rest _autopilot_path=$first$rest
}
_autopilot_shims >/dev/null
trap '{ _autopilot_shims "$_"; } >/dev/null 2>&1' DEBUG

# A function may be named like a path, and then goes before the file.
for _autopilot_program; do
    if [[ $_autopilot_program == */* && $_autopilot_program != *[^[:alnum:]_./@+-]* ]]; then
        eval "function $_autopilot_program {
            AUTOPILOT_PROGRAM=$_autopilot_program \"\$AUTOPILOT_HOOKS/shims/${_autopilot_program##*/}/${_autopilot_program##*/}\" \"\$@\"
        }"
    fi
done
