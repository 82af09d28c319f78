import shlex
from pathlib import Path

import click

from evenmatch.cli import options
from evenmatch.errors import printable


@click.command("init")
@click.argument("files", type=options.PATH, nargs=-1, metavar="[FILE]...")
@options.valued("--out", "PLAN", "The file to write. It must not exist.", type=options.PATH, default="plan.toml")
def command(files: tuple[Path, ...], out: Path) -> None:
    """Draft a commented plan, from your data files or from nothing."""
    from evenmatch.draft.plan import write_draft

    written = write_draft(files, out)
    for line in written.lines:
        click.echo(printable(line))
    name = printable(shlex.quote(str(out)))
    click.echo(
        f"Wrote {name}. {'Read it through' if written.runs else 'It runs once that is settled. Do so'}, and then run:"
    )
    click.echo(f"  evenmatch check {name}       for what the standard still asks")
    click.echo(f"  evenmatch evaluate {name}    for the numbers")
