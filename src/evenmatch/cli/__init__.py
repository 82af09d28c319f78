"""Internal: the command line. A command imports the product only when it runs, so that help stays light."""

from importlib import import_module
from typing import Any

import click

from evenmatch import __version__
from evenmatch.errors import InputError, printable

_COMMANDS = ("demo", "evaluate", "init", "check", "size", "compare", "report", "simulate")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = import_module(f"{__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            click.echo(f"Error: {printable(str(error), keep=chr(10))}", err=True)
            ctx.exit(2)
        except KeyboardInterrupt:
            click.echo("\nInterrupted.", err=True)
            ctx.exit(130)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="evenmatch")
def main() -> None:
    """Does a biometric system work equally well for everyone?

    Plan, run and report an evaluation to ISO/IEC 19795-10.
    """
