"""Keeps the import paths and names of earlier releases working. `table.py` lists them."""

import inspect
import sys
from collections.abc import Callable, Mapping
from functools import cache, wraps
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from operator import attrgetter
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

from metaqa._compat.table import _ARGUMENTS, _MODULES, _NAMES

_ROOT = Path(__file__).resolve().parents[2]


class _OldModule(ModuleType):
    """Stands at an old import path, and looks names up in the table or the module's successor."""

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            renamed = [key.partition(":") for key in _NAMES]
            kept = [key for key in vars(self._successor()) if not key.startswith("_")]
            return kept + [key for module, _, key in renamed if module == self.__name__]
        if f"{self.__name__}:{name}" in _NAMES or f"{self.__name__}.{name}" in _MODULES:
            return _old_name(self.__name__, name)
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self._successor(), name)

    def _successor(self) -> ModuleType:
        return import_module(_MODULES[self.__name__])


class _Finder:
    """The import system's finder and loader of old modules."""

    def find_spec(self, name: str, path: Any = None, _target: Any = None) -> ModuleSpec | None:
        if name not in _MODULES:
            return None
        file = getattr(sys.modules[name.partition(".")[0]], "__file__", None)
        if not file or Path(file).resolve().parents[1] != _ROOT:
            return None  # a user's own `tasks`, `configs` or `runners`
        if (theirs := PathFinder.find_spec(name, path)) and theirs.origin:
            return None  # a user's file, in a folder of theirs that is joined to our package
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _OldModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        if not any(key.startswith((f"{name}:", f"{name}.")) for key in (*_NAMES, *_MODULES)):
            sys.modules[name] = import_module(_MODULES[name])  # it only moved: the very same module
        for (
            key
        ) in _ARGUMENTS:  # now, before the library makes an instance that needs old attributes
            if key.startswith(f"{name}:"):
                _old_name(*key.split(":"))


@cache
def _old_name(module: str, name: str) -> Any:
    """What `module.name` was. A module that still exists makes this its `__getattr__`."""
    key = f"{module}:{name}"
    if f"{module}.{name}" in _MODULES:
        return import_module(f"{module}.{name}")
    if key not in _NAMES:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    thing = resolve_name(_NAMES[key])
    return _with_old_arguments(thing, _ARGUMENTS[key]) if key in _ARGUMENTS else thing


def _with_old_arguments(thing: Any, new_names: Mapping[str, str]) -> Any:
    """A function or class that takes its renamed arguments by their old names."""
    if not inspect.isclass(thing):
        return _translating(thing, new_names)
    for old, new in new_names.items():  # on the class itself: the library makes instances too
        setattr(thing, old, property(attrgetter(new)))
    return type(thing.__name__, (thing,), {"__init__": _translating(thing.__init__, new_names)})


class _moved_attribute:
    """An attribute that now belongs to the object in the attribute `owner`."""

    def __init__(self, owner: str) -> None:
        self._owner = attrgetter(owner)

    def __set_name__(self, _class: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: Any, _class: type) -> Any:
        return self if instance is None else getattr(self._owner(instance), self._name)

    def __set__(self, instance: Any, value: Any) -> None:
        setattr(self._owner(instance), self._name, value)


def _translating(function: Callable[..., Any], new_names: Mapping[str, str]) -> Callable[..., Any]:
    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **{new_names.get(key, key): value for key, value in kwargs.items()})

    signature, old_names = inspect.signature(function), {n: o for o, n in new_names.items()}
    parameters = [p.replace(name=old_names.get(n, n)) for n, p in signature.parameters.items()]
    call.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return call


# First, or a folder that an upgrade left holding only __pycache__ would pass for the package.
sys.meta_path.insert(0, _Finder())
