"""Checks the arguments of a public function once, at its entry, so that the code behind it can trust them."""

import inspect
import os
from collections.abc import Callable
from functools import wraps
from types import NoneType, UnionType
from typing import Any, ParamSpec, TypeVar, Union, get_args, get_origin

import numpy as np

from nullrow.errors import InputError

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_IN_WORDS = {str: "text, such as a name", os.PathLike: "a path", bool: "True or False"}


def checks_arguments(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Refuse an argument of the wrong type, for each parameter that takes only one text, one path or one flag."""
    signature = inspect.signature(function)

    @wraps(function)
    def checked(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        for name, value in signature.bind(*arguments, **keywords).arguments.items():
            _check(name, value, signature.parameters[name].annotation)
        return function(*arguments, **keywords)

    return checked


def _check(name: str, value: Any, annotation: Any) -> None:
    members = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else [annotation]
    types = tuple(get_origin(member) or member for member in members)
    if not set(types) <= {*_IN_WORDS, NoneType} or isinstance(value, types):
        return
    if bool in types and (value is None or isinstance(value, int | np.integer | np.bool_)):
        return
    wanted = next(_IN_WORDS[each] for each in (os.PathLike, bool, str) if each in types)
    raise InputError(f"{name} must be {wanted}, not {type(value).__name__}.")
