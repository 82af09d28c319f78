"""Trials that are made from vectors."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from evenmatch.plan.base import Section
from evenmatch.plan.files import Direction, TableFile, path_or_table


class DrawnGallery(Section):
    """A gallery drawn with the plan's seed (6.2.3). Every vector that is not enrolled becomes a search."""

    subjects: int = Field(ge=1)
    """How many people to enrol, with one reference each."""
    by: str | None = None
    """The variable whose groups share the gallery. Default: people are drawn regardless of group."""
    proportions: dict[str, float] | None = None
    """Each group's share of the gallery. Default: balanced."""

    @model_validator(mode="after")
    def _shares(self) -> Self:
        if self.proportions is not None:
            if self.by is None:
                raise ValueError("`proportions` needs `by`, the variable that its groups belong to")
            if min(self.proportions.values(), default=0) < 0 or abs(sum(self.proportions.values()) - 1) > 1e-6:
                raise ValueError("`proportions` must be shares that add up to 1")
        return self


class PairList(TableFile):
    """The pairs of samples to compare."""

    layout: Literal["lfw", "voxceleb", "ijb", "kaldi_trials"] | None = None
    """The name of a protocol's list, in place of the keys that name columns."""
    probe: str = "probe"
    """The column of the probe's sample id."""
    reference: str = "reference"
    """The column of the reference's sample id."""


class Embeddings(Section):
    """Vectors, one to a sample, and the trials to make from them."""

    path: str
    """A `.npy`, `.npz`, safetensors, MATLAB, HDF5 or Kaldi ark or scp file, or a table with a list column or
    numbered columns."""
    vector: str = "vector"
    """The list column, the array, or the prefix of the numbered columns, that holds the vectors. Default: the only
    one."""
    samples: Annotated[TableFile, path_or_table(TableFile)] | None = None
    """A table with one row per vector, in order. Default: the ids and other columns that the file holds."""
    subject: str = "subject"
    """The column of subject ids."""
    sample: str = "sample"
    """The column of sample ids, which a pair list refers to."""
    subject_pattern: str | None = None
    """A regular expression that takes the subject id out of a sample id: its group `subject`, or else its first.
    Other named groups describe the sample, as `instance`, a variable or a condition."""
    instance: str | None = None
    """The column that says which eye or finger a vector is of. Default: any that is plainly named so; "" for none."""
    role: str = "role"
    """The column that says `probe` or `reference`, for `probe_reference` and for a given gallery."""
    metric: Literal["cosine", "dot", "euclidean"] = "cosine"
    """How two vectors are scored. `euclidean` is a distance."""
    trials: Literal["all_pairs", "same_group", "probe_reference", "pair_list", "searches"] = "all_pairs"
    """Which trials to make. `searches` are 1:N; the others are 1:1."""
    within: str | None = None
    """For `same_group`: the variable whose groups the pairs stay in."""
    pairs: Annotated[PairList, path_or_table(PairList)] | None = None
    """For `pair_list`: a table of sample ids, with columns `probe` and `reference`."""
    session: str | None = None
    """A column of capture sessions. Two samples of one person from one session are not compared."""
    gallery: DrawnGallery | None = None
    """For `searches`: draw the gallery. Default: the samples whose role is `reference`."""
    rank: int | None = Field(None, ge=1)
    """For `searches`: a mate that is ranked lower than this is a miss."""
    failures: Literal["exclude", "non_match"] = "exclude"
    """Whether a comparison with a zero or NaN vector is kept out of both error rates or taken as a non-match.
    In a search it is always a non-match."""
    unknown_subjects: Literal["error", "exclude"] = "error"
    """What to do with a vector whose subject is not in the subject table."""

    @property
    def direction(self) -> Direction:
        return "distance" if self.metric == "euclidean" else "similarity"

    @model_validator(mode="after")
    def _keys_fit_trials(self) -> Self:
        for key, trials, needed in (
            ("within", "same_group", True),
            ("pairs", "pair_list", True),
            ("gallery", "searches", False),
            ("rank", "searches", False),
        ):
            given = getattr(self, key) is not None
            if given and self.trials != trials:
                raise ValueError(f'`{key}` goes with trials = "{trials}"')
            if needed and not given and self.trials == trials:
                raise ValueError(f'trials = "{trials}" needs `{key}`')
        return self
