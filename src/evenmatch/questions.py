"""Questions: the errors that stop a run where the data speak against the way in which they were read.

A question gives its evidence, and the keys of the plan that answer it either way. `evaluate` prints it and ends with
status 2. `init` puts the same question to its user, and writes the chosen keys into the draft.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from evenmatch.errors import InputError


@dataclass(frozen=True)
class Answer:
    """One way to settle a question. It reads "If <meaning>, set <keys> under [<section>]."."""

    meaning: str
    """What would be true, as a clause that can follow "If", such as "-1 means that a comparison failed"."""
    section: tuple[str, ...] = ()
    """The section of the plan that takes the keys, such as `("systems", "a", "comparisons")`."""
    keys: Mapping[str, object] = field(default_factory=dict)
    """The keys to set, with their whole new values. None removes a key."""
    deed: str = ""
    """What to do where no key would do it, as a clause such as "give each file to a system of its own"."""

    def __str__(self) -> str:
        if not self.keys:
            return f"If {self.meaning}, {self.deed}."
        steps = []
        for key, value in self.keys.items():
            steps.append(f"remove {key}" if value is None else f"set {key} = {as_toml(value)}")
        section = ".".join(_as_toml_key(part) for part in self.section)
        return f"If {self.meaning}, {' and '.join(steps)} under [{section}]."


class Question(InputError):  # noqa: N818
    """The data contradict their reading, or allow two. The message has the evidence, and then a line to each answer."""

    def __init__(self, problem: str = "", answers: Sequence[Answer] = ()) -> None:
        """Make a question.

        Args:
            problem: The file, and the evidence in whole sentences.
            answers: The ways to settle it, the likeliest first. One of them says that the reading is right as it is.
        """
        super().__init__("\n".join([problem, *(f"  {answer}" for answer in answers)]))
        self.problem = problem
        self.remedy = " ".join(map(str, answers))
        self.answers = tuple(answers)


def as_toml(value: object) -> str:
    """Return a value as it is written in a plan, on one line."""
    if isinstance(value, Mapping):
        pairs = [f"{_as_toml_key(key)} = {as_toml(inner)}" for key, inner in value.items()]
        return f"{{ {', '.join(pairs)} }}" if pairs else "{}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(as_toml, value))}]"
    if isinstance(value, str) and "\\" in value and "'" not in value and value.isprintable():
        return f"'{value}'"  # A pattern is easier to read without doubled backslashes.
    import tomlkit  # Imported here, since most runs ask no question.

    return tomlkit.item(value).as_string()


def _as_toml_key(key: str) -> str:
    """Return a key as it is written in a plan, which is in quotes only if it must be."""
    import tomlkit

    return tomlkit.key(key).as_string()
