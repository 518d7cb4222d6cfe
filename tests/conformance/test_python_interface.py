"""The Python module's public names and parameters are those of ../interface/python.txt.

Add a line there for a new name. A released line may only gain parameters that have defaults, at the
end or as keywords.
"""

import dataclasses
import inspect
from pathlib import Path

import tracejit as tj

LISTED = Path(__file__).parents[1] / "interface" / "python.txt"


def parameters(function):
    found = inspect.signature(function).parameters.values()
    return inspect.Signature([each.replace(annotation=each.empty) for each in found])


def public_names(owner):
    if dataclasses.is_dataclass(owner):
        return [field.name for field in dataclasses.fields(owner)]
    if inspect.isclass(owner):
        ours = [base for base in owner.__mro__ if base.__module__.startswith("tracejit")]
        names = {name for base in ours for name in vars(base)}
    else:
        names = getattr(owner, "__all__", None) or vars(owner)
    return [name for name in names if not name.startswith("_")]


def describe(owner, prefix=""):
    for name in public_names(owner):
        value = getattr(owner, name, None)
        yield f"{prefix}{name}{parameters(value) if inspect.isfunction(value) else ''}"
        if owner is tj and (inspect.ismodule(value) or inspect.isclass(value)):
            yield from describe(value, f"{name}.")


def test_the_interface_is_as_listed():
    assert set(describe(tj)) == set(LISTED.read_text().splitlines())
