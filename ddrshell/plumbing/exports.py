"""Lets a module offer names of other modules, which are imported only when a name is first asked for."""

from collections.abc import Callable, Mapping
from importlib import import_module


def on_first_use(exporter: str, names_by_module: Mapping[str, str]) -> Callable[[str], object]:
    """Return the `__getattr__` of the module `exporter`. The names of each module are separated by spaces."""
    homes = {name: module for module, names in names_by_module.items() for name in names.split()}

    def exported(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module '{exporter}' has no attribute '{name}'")
        return getattr(import_module(homes[name]), name)

    return exported
