"""The docstrings of models' fields, read when they are wanted.

Pydantic can do this as each class is made, but that parses the source of every model on every start.
"""

import ast
import inspect
from functools import cache
from itertools import pairwise
from typing import Any, get_args

from pydantic import BaseModel


@cache
def descriptions(cls: type) -> dict[str, str]:
    """The string that follows each annotated attribute of a class and of our classes above it."""
    found = {}
    for base in reversed(cls.__mro__):
        if base.__module__.startswith("evenmatch."):
            definition = ast.parse(inspect.getsource(base)).body[0]
            assert isinstance(definition, ast.ClassDef)
            for node, following in pairwise(definition.body):
                match node, following:
                    case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                        found[name] = inspect.cleandoc(text)
    return found


def describe_fields(annotation: Any) -> None:
    """Give pydantic the descriptions of a model and of the models inside it, for their JSON Schema."""
    for argument in get_args(annotation):
        describe_fields(argument)
    if not get_args(annotation) and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            field.description = descriptions(annotation).get(name)
            describe_fields(field.annotation)
        annotation.model_rebuild(force=True)
