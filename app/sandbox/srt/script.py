"""The script that starts a program inside the sandbox.

The program's variables are set only there: they hold keys, and some, such as NODE_OPTIONS, would run code.
"""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

_SET_BY_THE_RUNTIME = re.compile(r"(https?|all|no)_proxy", re.IGNORECASE)
_OWN_SERVERS = "localhost,127.0.0.1,::1,0.0.0.0"
# The gate is a proxy here, which Node heeds only when told. A private address must go through it too.
_THROUGH_THE_GATE = f"export NODE_USE_ENV_PROXY=1 NO_PROXY={_OWN_SERVERS} no_proxy={_OWN_SERVERS}"
_RELAY = """\
{socat} TCP4-LISTEN:{port},bind=127.0.0.1,fork,reuseaddr \
"PROXY:localhost:localhost:{port},proxyport=${{HTTP_PROXY##*:}}" </dev/null >/dev/null 2>&1 &
until [[ $(</proc/net/tcp) == *":{port:04X} 00000000:0000 0A"* ]] || ! kill -0 $! 2>/dev/null; do :; done"""


def start_script(argv: Sequence[str], env: Mapping[str, str], cwd: Path, gated: bool) -> str:
    own = {name: value for name, value in env.items() if not (gated and _SET_BY_THE_RUNTIME.fullmatch(name))}
    # Java asks the system for the home folder. The runtime's options come last, so that its proxy wins.
    java = shlex.quote(f'{own.pop("JAVA_TOOL_OPTIONS", "")} "-Duser.home={env["HOME"]}" '.lstrip())
    exports = (f"export {shlex.quote(f'{name}={value}')}" for name, value in own.items())
    return "\n".join(
        (
            _THROUGH_THE_GATE if gated else "",
            f'export JAVA_TOOL_OPTIONS={java}"$JAVA_TOOL_OPTIONS"',
            f"cd {shlex.quote(str(cwd))} || exit 1",
            *exports,
            f"exec {shlex.join(argv)}",
        )
    )


def relays(socat: Path, ports: Iterable[int]) -> str:
    """On Linux the sandbox has its own loopback, so each named port of the machine's is carried in."""
    return "".join(_RELAY.format(socat=shlex.quote(str(socat)), port=port) + "\n" for port in ports)
