"""Does a biometric system work equally well for everyone? Plan, run and report to ISO/IEC 19795-10.

The names in `__all__` are public. Every submodule but `measures` is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "1.1.0"
__all__ = [
    "InputError",
    "Plan",
    "Result",
    "Simulation",
    "Size",
    "check",
    "compare",
    "evaluate",
    "init",
    "load",
    "measures",
    "simulate",
    "size",
]

if TYPE_CHECKING:
    from evenmatch import measures
    from evenmatch.api.check import check
    from evenmatch.api.compare import compare
    from evenmatch.api.evaluate import evaluate
    from evenmatch.api.result import Result, load
    from evenmatch.api.simulate import Simulation, simulate
    from evenmatch.draft.plan import init
    from evenmatch.errors import InputError
    from evenmatch.plan.model import Plan
    from evenmatch.sizing.answer import Size, size

_HOMES = {
    "InputError": "errors",
    "Plan": "plan.model",
    "Result": "api.result",
    "Simulation": "api.simulate",
    "Size": "sizing.answer",
    "init": "draft.plan",
    "size": "sizing.answer",
    "load": "api.result",
}


if not TYPE_CHECKING:  # A type checker would take any name as one that `__getattr__` might give.

    def __getattr__(name: str) -> object:
        # Imported on first use, so that the command's help needs no heavy library.
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        if name == "measures":
            return import_module(f"{__name__}.measures")
        return getattr(import_module(f"{__name__}.{_HOMES.get(name, f'api.{name}')}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
