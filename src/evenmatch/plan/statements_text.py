"""Telling a statement from a placeholder."""

import re
from typing import TypeGuard

PLACEHOLDER = "TODO"

_MARK = re.compile(r"\b(TODO|TBD|TBC|TBA|FIXME)\b")
_WHOLE = re.compile(
    r"""[\W_]*(
        (todo|tbd|tbc|tba|fixme|lorem\ ipsum|placeholder)\b.*
        | t\.b\.[dca] | to[ -]do | x+ | pending | later | text | (your\ )?text\ here
        | fill\ (this\ |me\ )?in(\ later)?
        | to\ be\ (added|completed|confirmed|decided|defined|determined|done|written)(\ later)?
    )?[\W_]*
    | <[\w,.]+(\ [\w,.]+)+> | \[[\w,.]+(\ [\w,.]+)+\]""",
    re.VERBOSE | re.IGNORECASE,
)
_NOTHING = re.compile(
    r"""\W*(none|nil|no|nothing|null|unknown|n\W?a | not\ (applicable|available|known|stated|relevant|needed))
    (\ (known|given|identified|to\ report))?\W*""",
    re.VERBOSE | re.IGNORECASE,
)


def is_stated(text: str | None) -> TypeGuard[str]:
    """Whether the text says something: it is not blank, a mark such as TODO, or a prompt in brackets."""
    return text is not None and not _MARK.search(text) and not _WHOLE.fullmatch(" ".join(text.split()))


def is_answer(text: str | None) -> TypeGuard[str]:
    """Whether the text is stated, and is more than a bare "none", which answers a few questions and evades most."""
    return is_stated(text) and not _NOTHING.fullmatch(" ".join(text.split()))
