"""The hosts that one of a session's programs may reach."""

import os
from collections.abc import Mapping

from app.core.hosts import Blocked, Hosts, hosts_of_settings, named_by_user
from app.sandbox.network.defaults import CODE_HOSTS
from app.sandbox.network.gate import Gate
from app.sandbox.network.upstream import Upstream
from app.sandbox.toolchains.proxies import toolchains_proxies
from app.workspace.launch import Launch
from app.workspace.layout import Layout
from app.workspace.registries import Registries


def gate_for(layout: Layout, launch: Launch, env: Mapping[str, str]) -> Gate | None:
    """None if the user has opened the whole network."""

    def report(blocked: Blocked) -> None:
        launch.on_blocked(blocked)
        layout.on_blocked(blocked)

    options = layout.options
    hosts = named_by_user(options.network) | Hosts(hosts_of_settings(options.env), CODE_HOSTS) | launch.hosts
    if hosts.all:
        return None
    upstream = Upstream(env, toolchains_proxies({**os.environ, **options.env}))
    return Gate(hosts, Registries(layout), upstream, report)
