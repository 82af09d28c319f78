"""Opening a results.json that this release or any earlier one wrote."""

import json
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from evenmatch.errors import InputError
from evenmatch.result.local_paths import without_local_folders
from evenmatch.result.migration import restore
from evenmatch.result.model import Results
from evenmatch.result.validity import first_impossibility

_NEWEST_FORMAT = 1
_REMEDY = "Give the results.json that evenmatch wrote."


def read_results(path: Path) -> Results:
    """Return the result that a file holds.

    Raises:
        InputError: The file is not a result, is of a newer format, or has values that no evaluation can give.
    """
    document = _read_document(path)
    try:
        results = Results.model_validate(document)
    except ValidationError as error:
        first_error = error.errors()[0]
        place = ".".join(map(str, first_error["loc"]))
        raise InputError(f"{path}: {place}: {first_error['msg']}. {_REMEDY}") from None
    _open_upper_limits_of_zero(results)
    fault = first_impossibility(results)
    if fault:
        raise InputError(f"{path}: {fault}. The file was changed or damaged. {_REMEDY}")
    restore(results)
    return without_local_folders(results)  # Earlier releases stored paths as they were given.


def _open_upper_limits_of_zero(results: Results) -> None:
    """Take away, in place, each upper limit of 0 from a ratio of rates that may be correlated.

    No such ratio can be known to be 0. Releases up to 1.1 wrote that limit where the data set none.
    """
    results.changes = [row.model_copy(update={"upper": None}) if row.upper == 0 else row for row in results.changes]
    results.system_differences = [
        row.model_copy(update={"upper": None}) if row.measure == "ratio" and row.upper == 0 else row
        for row in results.system_differences
    ]


def _read_document(path: Path) -> dict[str, Any]:
    """Return the JSON object in a file, once it is known to be of a format that this release reads."""
    try:
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). {_REMEDY}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON ({error}). {_REMEDY}") from error
    if not isinstance(document, dict) or not isinstance(document.get("format"), int):
        raise InputError(f"{path}: has no `format`. {_REMEDY}")
    if document["format"] > _NEWEST_FORMAT:
        raise InputError(f"{path}: format {document['format']} is newer than this evenmatch reads. Upgrade evenmatch.")
    return document
