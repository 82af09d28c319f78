from pathlib import Path

import click

from evenmatch.cli import options


@click.command("report")
@click.argument("results", type=options.PATH)
@options.out
@options.formats
@options.brief
@options.template
@options.public
def command(
    results: Path, out: Path, formats: tuple[str, ...], brief: bool, template: Path | None, public: bool
) -> None:
    """Render reports again from a results.json."""
    from evenmatch.api.output import deliver
    from evenmatch.api.result import load

    deliver(load(results), out, formats, public, brief, template)
