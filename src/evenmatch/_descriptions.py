"""The docstrings of the fields of models, read from the source when they are wanted.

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
    """Return the docstring of each field of a class, by name, with those that it inherits from our own classes."""
    docstrings = {}
    for base in reversed(cls.__mro__):
        if base.__module__.startswith("evenmatch."):
            docstrings.update(_field_docstrings(base))
    return docstrings


def _field_docstrings(cls: type) -> dict[str, str]:
    """Return the string that follows each annotated attribute in the source of one class."""
    definition = ast.parse(inspect.getsource(cls)).body[0]
    assert isinstance(definition, ast.ClassDef)
    docstrings = {}
    for statement, following in pairwise(definition.body):
        match statement, following:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                docstrings[name] = inspect.cleandoc(text)
    return docstrings


def describe_fields(annotation: Any) -> None:
    """Set the `description` of each field to its docstring, in every pydantic model that a type annotation mentions.

    This changes those models, and the models inside them, in place, so that their JSON Schema has the descriptions.
    """
    if arguments := get_args(annotation):
        for argument in arguments:
            describe_fields(argument)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            field.description = descriptions(annotation).get(name)
            describe_fields(field.annotation)
        annotation.model_rebuild(force=True)
