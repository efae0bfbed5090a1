"""`start`, `down` and `open`."""

import html
import os
import signal
lazy import webbrowser
lazy from urllib.parse import quote, urlencode

import click

from app.cli.commands import options
from app.core.failures import Fault
lazy from app.cli.client.address import URL_SOURCE, local_service, named_url
lazy from app.cli.client.api import Api
lazy from app.cli.client.background import start_service, stop_service
lazy from app.cli.client.lookup import find_session, latest_session
lazy from app.home import Home
lazy from app.settings import load_settings


@click.command()
def start() -> None:
    """Start this machine's service in the background."""

    settings = load_settings()
    named = settings.url and named_url(settings.url)
    own = settings.model_copy(update={"url": None})
    if not local_service(own):
        start_service(own)
    click.echo(f"Autopilot is ready at {Api(own).url()}")
    if named and not local_service(settings):
        click.echo(f"Other commands go to {named}. {URL_SOURCE} names it.", err=True)


@click.command()
@click.option("--now", is_flag=True, help="Give running steps no time to finish.")
def down(now: bool) -> None:
    """Stop the service. Work goes on at its next start."""

    home = Home.find()
    if stop_service(home, signal.SIGINT if now else signal.SIGTERM):
        click.echo("The service has stopped. Unfinished work goes on at its next start.")
    else:
        click.echo(f"No service is running in {home.path}.")


@click.command("open")
@options.session_argument
@click.option("--print", "only_print", is_flag=True, help="Print the link, which holds the token.")
def open_console(session: str | None, only_print: bool) -> None:
    """Open the console in a browser, logged in."""

    api = Api.connect(start=True)
    found = latest_session(api) if session is None else find_session(api, session)
    fragment = {"token": api.token()} | ({"session": found["id"]} if found else {})
    link = f"{api.url()}/#{urlencode(fragment, quote_via=quote)}"
    if only_print:
        click.echo(link)
        return
    # Any user can read a browser's arguments, so it gets a private page that forwards to the link.
    api.home.create()
    page = api.home.path / "open-console.html"
    with open(page, "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        file.write(f'<!doctype html><meta http-equiv="refresh" content="0;url={html.escape(link)}">')
    if not webbrowser.open(page.as_uri()):
        raise Fault("No browser could be opened. `autopilot open --print` prints the link.")
    click.echo(f"Opened {api.url()}\nIf no page appears, `autopilot open --print` prints the link.")
