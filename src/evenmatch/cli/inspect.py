"""The command `inspect`. It prints counts and paths, and leaves the ids to the files that it writes."""

from pathlib import Path
from typing import Any

import click

import evenmatch
from evenmatch.cli.options import PATH, comma_separated, data_options, folder_option, value_option
from evenmatch.outputs import INSPECTION_FOLDER


@click.command("inspect")
@click.argument("plan", type=PATH, required=False)
@data_options
@folder_option(INSPECTION_FOLDER)
@value_option("--media", "FOLDER", "Show the samples' images, or play their audio, from this folder.", type=PATH)
@value_option("--scheduler", "ADDRESS", "Run on this Dask scheduler. `local` starts workers here.")
@value_option(
    "--skip",
    "LIST",
    "As for evaluate.",
    callback=comma_separated("scores", "sweep", "robustness"),
)
def inspect_command(plan: Path | None, out: Path, media: Path | None, **arguments: Any) -> None:
    """List the people, samples and pairs behind the errors."""
    from evenmatch.api.inspect import check_inspection_folders, write_inspection
    from evenmatch.cli.output import print_lines

    check_inspection_folders(out, media)
    written = write_inspection(evenmatch.inspect(plan, **arguments), out, media)
    names = ", ".join(path.name for path in written.paths)
    print_lines([*written.lines, "", f"Wrote {names} in {out}", "These files hold ids, which are personal data."])
