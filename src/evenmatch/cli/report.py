from pathlib import Path

import click

from evenmatch.cli import options


@click.command("report")
@click.argument("results", type=options.PATH)
@options.out
@options.formats
@options.public
def command(results: Path, out: Path, formats: tuple[str, ...], public: bool) -> None:
    """Render reports again from a results.json."""
    from evenmatch.api.output import deliver
    from evenmatch.api.result import load

    deliver(load(results), out, formats, public)
