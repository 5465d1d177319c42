"""Finds plugins' files, and imports each as a part of its folder, so that it can import a helper beside it."""

import importlib
import importlib.util
import sys
import zlib
from collections.abc import Iterable, Iterator, Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

NAMESPACE = "ddrshell_plugins"
EXTENSION_FOLDERS = ("views", "readers", "rules")


class PluginFile(NamedTuple):
    name: str
    folder: Path  # of all the plugins
    path: Path  # NAME.py or NAME/__init__.py, perhaps in one of EXTENSION_FOLDERS

    def load(self) -> ModuleType:
        package = _package_of(self.folder)
        if self.path.parent.name not in EXTENSION_FOLDERS or self.path.parent == self.folder:
            stem = self.path.parent.name if self.path.name == "__init__.py" else self.path.stem
            if "." not in stem:
                return importlib.import_module(f"{package}.{stem}")
        else:
            package = importlib.import_module(f"{package}.{self.path.parent.name}").__name__
        # A class's name has dots, which no import statement can take.
        specification = importlib.util.spec_from_file_location(f"{package}.{self.name.replace('.', '_')}", self.path)
        assert specification is not None and specification.loader is not None
        module = sys.modules[specification.name] = importlib.util.module_from_spec(specification)
        specification.loader.exec_module(module)
        return module


def plugin_folders(given: Sequence[Path]) -> list[Path]:
    """Return the given folders, then the installed ones. The current folder is never searched unasked."""
    installed = [Path(entry, NAMESPACE) for entry in sys.path if Path(entry).is_absolute()]
    return [folder for folder in dict.fromkeys([*given, *installed]) if folder.is_dir()]


def commands_in(folders: Iterable[Path]) -> Iterator[PluginFile]:
    for folder in folders:
        for path in sorted(folder.glob("[!_.]*.py")):
            yield PluginFile(path.stem.lower(), folder, path)
        for path in sorted(folder.glob("[!_.]*/__init__.py")):
            if path.parent.name not in EXTENSION_FOLDERS:
                yield PluginFile(path.parent.name.lower(), folder, path)


def extensions_in(folders: Iterable[Path], kind: str) -> dict[str, PluginFile]:
    """Return the files of one kind of extension by name. An earlier folder wins."""
    files: dict[str, PluginFile] = {}
    for folder in folders:
        for path in sorted((folder / kind).glob("[!_.]*.py")):
            files.setdefault(path.stem, PluginFile(path.stem, folder, path))
    return files


def _package_of(folder: Path) -> str:
    """Return the name of a package for the folder. Each has its own, so that two may have helpers of one name."""
    place = str(folder.resolve())
    name = f"{NAMESPACE}_{zlib.crc32(place.encode(errors='surrogateescape')):08x}"
    if name not in sys.modules:
        specification = ModuleSpec(name, None, is_package=True)
        specification.submodule_search_locations = [place]
        sys.modules[name] = importlib.util.module_from_spec(specification)
    return name
