"""What `evenmatch check` prints and writes."""

from collections.abc import Sequence
from pathlib import Path

import click

from evenmatch.api.check import check
from evenmatch.api.output import deliver
from evenmatch.conformance.registration import registered_path
from evenmatch.errors import printable
from evenmatch.outputs import check_formats
from evenmatch.report.terminal import print_summary


def check_and_show(plan: Path, as_json: bool, register: bool, out: Path | None, formats: Sequence[str]) -> None:
    check_formats(formats)
    result = check(plan, register=register)
    if as_json:
        if out is not None:
            result.write(out, formats)
        click.echo(result._results.to_json(), nl=False)
    elif out is not None:
        deliver(result, out, formats, public=False)
    else:
        print_summary(result._results)
    if register:
        copy = printable(str(registered_path(plan)))
        click.echo(f"Registered on {result.provenance['registered']} as {copy}", err=as_json)
