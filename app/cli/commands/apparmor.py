"""`apparmor`: lets the sandbox start on Ubuntu."""

import click

from app.core.failures import Fault
lazy from app.sandbox.backends import apparmor_profile, install_apparmor_profile, sandbox_problem
lazy from app.settings import load_settings


@click.command()
@click.option("-y", "--yes", is_flag=True, help="Install it without asking.")
def apparmor(yes: bool) -> None:
    """Let the sandbox start on Ubuntu 24.04 and later.

    It shows an AppArmor profile for bubblewrap, asks, and installs it with sudo.
    """

    settings = load_settings()
    if (needed := apparmor_profile()) is None:
        click.echo("AppArmor does not restrict user namespaces here, so no profile is needed.")
        return
    file, text = needed
    click.echo(f"This goes to {file}, and is loaded:\n\n{text}")
    click.echo("Any program on this machine can then make user namespaces by running bubblewrap.")
    if not (yes or click.confirm("Install it?")):
        raise Fault("Nothing was installed.")
    install_apparmor_profile(text)
    if problem := sandbox_problem(settings):
        raise Fault(f"The profile is installed, but that was not enough. {problem}")
    click.echo("The profile is installed, and the sandbox starts.")
