"""What is wrong with a plan, in words that say what to change."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from evenmatch.errors import InputError, suggestion

_SHOWN_PROBLEMS = 10


class PlanError(ValidationError, InputError):
    """A bad plan. It is pydantic's error too, with the same `errors()`, for programs that catch that."""

    problems: Sequence[str] = ()

    def __init__(self, *pydantic_arguments: object) -> None:
        super().__init__()  # Pydantic passes its own arguments, which are not a problem and a remedy.
        self.args = pydantic_arguments

    def __str__(self) -> str:
        return "\n".join(self.problems) or super().__str__()


@contextmanager
def explained(model: type[BaseModel]) -> Iterator[None]:
    """Turn a failure to validate the model into a `PlanError`."""
    try:
        yield
    except ValidationError as error:
        details: list[Any] = error.errors()
        failure = PlanError.from_exception_data(error.title, details)
        failure.problems = list(dict.fromkeys(_explain(model, problem) for problem in details))[:_SHOWN_PROBLEMS]
        failure.problem = str(failure)
        raise failure from None


def _explain(model: type[BaseModel], problem: ErrorDetails) -> str:
    # Pydantic puts the names of a union's members among the keys.
    keys = [key for key in problem["loc"] if isinstance(key, int) or "[" not in key]
    place = "".join(f"[{key + 1}]" if isinstance(key, int) else f".{key}" for key in keys).lstrip(".")
    if problem["type"] == "extra_forbidden":
        return f"unknown key {place!r}. {suggestion(str(keys[-1]), _keys_at(model, keys[:-1]))}"
    if problem["type"] == "missing":
        return "add `format = 1` at the top." if place == "format" else f"the key {place!r} is missing. Add it."
    if problem["type"] == "value_error":
        message = problem["msg"].removeprefix("Value error, ")
    else:
        message = f"{problem['msg'].replace('valid tuple', 'list')}, not {str(problem['input'])[:60]!r}"
    return f"{place}{': ' if place else ''}{message}{'' if message.endswith(('.', '?')) else '.'}"


def _keys_at(model: type[BaseModel], keys: Sequence[str | int]) -> list[str]:
    is_name = False
    for key in keys:
        if is_name or not isinstance(key, str) or key not in model.model_fields:
            is_name = False
            continue
        annotation = model.model_fields[key].annotation
        is_name = getattr(annotation, "__origin__", None) is dict
        model = next(_models_in(annotation), model)
    return list(model.model_fields)


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    for argument in get_args(annotation):
        yield from _models_in(argument)
    if not get_args(annotation) and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
