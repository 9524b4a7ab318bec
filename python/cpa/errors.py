"""Argument and dependency checks that raise a `CpaError` with an actionable message."""

from collections.abc import Collection
from importlib import import_module
from types import ModuleType

from cpa._core import CpaError


def check_range(option: str, value: float, minimum: float, maximum: float) -> None:
    if not minimum <= value <= maximum:
        raise CpaError(f"--{option} must be from {minimum:,} to {maximum:,}, not {value}.")


def check_choice(option: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise CpaError(f"--{option} must be one of {', '.join(choices)}, not {value!r}.")


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise CpaError(
            f"This needs the '{extra}' extra. In cpa's source folder, run: pip install '.[{extra}]'"
        ) from error
