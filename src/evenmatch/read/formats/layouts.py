"""The layouts of other tools' files, which a plan names in place of listing columns.

A layout says which of a tool's columns hold what. It uses evenmatch's names for that, which are the default column
names of a plan: `probe`, `reference`, `probe_subject`, `score`, `mated` and so on.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

ATTACK_COLUMNS = ("probe_attack_type", "attack_type", "attack", "is_attack", "spoof", "is_spoof", "pai")
"""The names of columns that mark a presentation attack. Attacks often come in a file of their own, so if only some of a
table's files have such a column, it is taken as blank in the others."""


@dataclass(frozen=True)
class Layout:
    """How one tool lays out a table. A file without a header has `columns`; one with a header has `header`."""

    name: str
    columns: tuple[str, ...] | None = None
    """For a file without a header: evenmatch's name for each column, in order."""
    optional_column_count: int = 0
    """How many of the last `columns` a file may lack."""
    ragged: bool = False
    """Whether rows may differ in length, each stopping after any cell."""
    blank: str | None = None
    """The column that a row lacks if it is one cell short. A blank cell cannot be seen where spaces separate cells."""
    subject_pattern: str | None = None
    """A regular expression that takes the subject id out of the tool's sample ids."""
    attack_in: str | None = None
    """The name of a column of ids in which the word `attack` or `spoof` marks a presentation attack."""
    header: Mapping[str, str] = field(default_factory=dict)
    """For a file with a header: a mapping from evenmatch's name for a column to the tool's name."""
    other_sample_columns: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """A mapping from `probe` and `reference` to what other versions of the tool call those columns of sample ids."""
    needs: tuple[str, ...] = ()
    """The columns that the header must have, by the tool's names."""
    success: Mapping[str, int] = field(default_factory=dict)
    """The tool's status columns, each with the value that it holds in a row that has a result."""
    result: tuple[str, ...] = ("score",)
    """The columns that hold a row's result. They are taken as blank where a status column shows a failure."""


_LAYOUTS = (
    Layout("bob2", ("mated", "score")),
    Layout("bob4", ("reference_subject", "probe_subject", "probe", "score"), attack_in="probe_subject"),
    Layout("bob5", ("reference_subject", "reference", "probe_subject", "probe", "score"), attack_in="probe_subject"),
    Layout(
        "bob_csv",
        header={
            "probe_subject": "probe_subject_id",
            "reference_subject": "bio_ref_subject_id",
            "probe": "probe_key",
            "reference": "bio_ref_key",
        },
        needs=("probe_subject_id", "bio_ref_subject_id", "score"),
        other_sample_columns={
            "probe": ("probe_template_id", "probe_reference_id"),
            "reference": ("bio_ref_template_id", "bio_ref_reference_id"),
        },
    ),
    Layout("kaldi", ("reference", "probe", "score", "mated"), optional_column_count=1),
    Layout("kaldi_trials", ("reference", "probe", "mated"), optional_column_count=1),
    Layout("voxceleb", ("mated", "reference", "probe", "score"), optional_column_count=1, subject_pattern="^([^/]+)/"),
    Layout("ijb", ("reference", "probe", "mated", "score"), optional_column_count=1),
    Layout("sasv", ("reference_subject", "probe", "attack_type", "mated", "score"), optional_column_count=1),
    # A cell's meaning in LFW's list of pairs depends on the length of its row, so the cells are only numbered here.
    Layout("lfw", ("cell 1", "cell 2", "cell 3", "cell 4", "cell 5"), ragged=True),
    Layout("speechbrain", ("reference", "probe", "mated", "score")),
    Layout("pyeer", ("probe", "reference", "score")),
    Layout(
        "frte_1to1",
        header={
            "reference": "enrollTempl",
            "probe": "verifTempl",
            "score": "simScore",
            "return_code": "returnCode",
        },
        needs=("enrollTempl", "verifTempl", "simScore", "returnCode"),
        success={"returnCode": 0},
    ),
    Layout(
        "frte_1ton",
        header={
            "search": "searchId",
            "rank": "candidateRank",
            "return_code": "searchRetCode",
            "reference": "templateId",
        },
        needs=("searchId", "candidateRank", "searchRetCode", "isAssigned", "templateId", "score"),
        success={"searchRetCode": 0, "isAssigned": 1},
        result=("templateId", "score"),
        blank="templateId",
    ),
    Layout("matrix"),
    Layout("pairs", ("probe", "reference")),
    Layout("utt2spk", ("sample", "subject")),
)
LAYOUTS = {layout.name: layout for layout in _LAYOUTS}
