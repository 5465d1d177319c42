"""Gives the package the dependencies that can be installed on the machine that builds it.

An environment marker cannot tell musl from glibc, or one glibc from another, and pip would try to compile a library
that has no wheel. The commands that need one that was left out say so.
"""

from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging.tags import platform_tags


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
