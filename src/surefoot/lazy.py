"""Lets a package offer names without importing them, so that a program loads only what it uses."""

import sys
from collections.abc import Callable, Mapping
from importlib import import_module


def loader(package: str, homes: Mapping[str, str]) -> Callable[[str], object]:
    """A module's `__getattr__`. `homes` maps each submodule to its names, separated by spaces."""

    def load(name: str) -> object:
        for home, names in homes.items():
            if name in names.split():
                value = vars(sys.modules[package])[name] = getattr(import_module(f"{package}.{home}"), name)
                return value
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return load
