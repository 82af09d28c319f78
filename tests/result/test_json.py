"""The content of results.json. The expected bytes are those that pydantic gives for the whole result at once."""

import pytest

from evenmatch.result.model import Provenance, Results
from evenmatch.result.public_figures import PublicFigures
from evenmatch.result.study import NoteRow


@pytest.mark.parametrize("count", [0, 1, 500, 501, 1234])
@pytest.mark.parametrize("public_figures", [None, PublicFigures()])
def test_the_pieces_make_the_whole_file(count, public_figures):
    results = Results(provenance=Provenance(version="1", created="2024"), public_figures=public_figures)
    results.add(NoteRow(system=None, level="note", text=f"“{number}”\n ]\n]") for number in range(count))
    whole = results.model_dump_json(indent=1, exclude=None if public_figures else {"public_figures"})
    assert results.to_json() == f"{whole}\n".encode()
