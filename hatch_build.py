"""Gives the package its heap kernels, and the dependencies that can be installed on the machine that builds it.

An environment marker cannot tell musl from glibc, or one glibc from another, and pip would try to compile a library
that has no wheel. The commands that need one that was left out say so.
"""

import subprocess
import sys
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging.tags import platform_tags

KERNELS = "ddrshell/compiled/built"
FOR_KERNELS = ("filelock", "llvmlite", "numba", "numpy", "platformdirs", "psutil")


def dependencies_for(platforms, table):
    """Return the requirements for a machine that takes wheels with these platform tags."""
    on_linux = any("linux" in platform for platform in platforms)
    chosen = list(table["everywhere"])
    for group in table["where-wheels-exist"]:
        if not on_linux or any(platform.startswith(tuple(group["platforms"])) for platform in platforms):
            chosen += group["requires"]
        elif any(platform.startswith("manylinux_2_17") for platform in platforms):
            chosen += group.get("on-older-glibc", [])
    return chosen


class DependenciesHook(MetadataHookInterface):
    def update(self, metadata):
        metadata["dependencies"] = dependencies_for(list(platform_tags()), self.config)


class KernelsHook(BuildHookInterface):
    """It builds them in the source tree, where an editable install and the next build find them."""

    def dependencies(self):
        table = self.metadata.hatch.metadata.hook_config["custom"]
        wanted = [each for each in dependencies_for(list(platform_tags()), table) if each.startswith(FOR_KERNELS)]
        return wanted if any(each.startswith("numba") for each in wanted) else []

    def initialize(self, version, build_data):
        if not self.dependencies():
            return
        command = [sys.executable, "-m", "ddrshell.build_kernels"]
        subprocess.run(command, cwd=self.root, check=True)
        if version != "editable":
            names = subprocess.run([*command, "--list"], cwd=self.root, check=True, capture_output=True, text=True)
            for name in names.stdout.split():
                build_data["force_include"][str(Path(self.root, KERNELS, name))] = f"{KERNELS}/{name}"
