"""The commands that run the service, or one part of it."""

import os
lazy import socket

import click

lazy from app.server import parts
lazy from app.server.launcher import Launcher, listen
lazy from app.settings import Settings, load_settings

port_option = click.option("--port", type=click.IntRange(0, 65535), help="0 takes any free one.")
descriptor_option = click.option("--fd", type=int, hidden=True)


@click.command()
@port_option
@click.option("--no-sandbox", is_flag=True, help="Run agents and checks unconfined.")
def up(port: int | None, no_sandbox: bool) -> None:
    """Run the whole service in the foreground."""

    if no_sandbox:
        os.environ["AUTOPILOT_SANDBOX"] = "none"
    settings = _settings(port=port)

    def greet(addresses: dict[str, object]) -> None:
        token = "as set" if settings.token else f"in {settings.home / 'token'}"
        click.echo(f"Autopilot is ready at {addresses['url']}")
        click.echo(f"Flower is at {addresses['flower_url']} (any user name, and the token as the password)")
        click.echo(
            f"The token is {token}. Ctrl-C stops the service; work in progress goes on at the next start."
        )

    Launcher(settings).run(greet)


@click.command()
@port_option
@descriptor_option
def web(port: int | None, fd: int | None) -> None:
    """Run only the REST API, the websockets and the console."""

    settings = _settings(port=port)
    parts.web(settings, _listener(settings, settings.port, fd))


@click.command()
@click.option("--pool", "pools", multiple=True, help="A pool of sessions to work for. Repeatable.")
def worker(pools: tuple[str, ...]) -> None:
    """Run only a Celery worker."""

    parts.worker(_settings(pools=list(pools) or None))


@click.command()
@port_option
@descriptor_option
def flower(port: int | None, fd: int | None) -> None:
    """Run only Flower."""

    settings = _settings(flower_port=port)
    port = settings.port + 1 if settings.flower_port is None else settings.flower_port
    parts.flower(settings, _listener(settings, port, fd))


@click.command()
def migrate() -> None:
    """Bring the database up to date."""

    parts.migrate(_settings())


def _settings(**options: object) -> Settings:
    return load_settings().model_copy(
        update={name: value for name, value in options.items() if value is not None}
    )


def _listener(settings: Settings, port: int, descriptor: int | None) -> socket.socket:
    return listen(settings.host, port) if descriptor is None else socket.socket(fileno=descriptor)


COMMANDS = (up, web, worker, flower, migrate)
