from pathlib import Path

import click

from evenmatch.cli import options
from evenmatch.outputs import FORMATS

_FOLDER = Path("evenmatch-plan")


@click.command("check")
@click.argument("plan", type=options.PATH)
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON, in the form of results.json.")
@click.option("--register", is_flag=True, help="Store a dated copy beside the plan. Later changes are listed.")
@click.option(
    "--out", type=options.PATH, metavar="DIR",
    help=f"Write the test-plan document to this folder. With --format alone: {_FOLDER}.",
)  # fmt: skip
@click.option(
    "--format", "formats", metavar="LIST", callback=options.list_of(*FORMATS),
    help=f"Any of {', '.join(FORMATS)}. With --out alone: json,html.",
)  # fmt: skip
def command(plan: Path, as_json: bool, register: bool, out: Path | None, formats: tuple[str, ...]) -> None:
    """Audit a plan before there are data."""
    from evenmatch.api.check_output import check_and_show

    check_and_show(plan, as_json, register, out or (_FOLDER if formats else None), formats or ("json", "html"))
