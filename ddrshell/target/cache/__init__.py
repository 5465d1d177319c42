"""The private disk cache. It keeps what was costly to make from a dump, and removes only what it made."""

from ddrshell.target.cache.folders import cache_folder, size_setting
from ddrshell.target.cache.keys import Key, Source, cache_key, source_of
from ddrshell.target.cache.values import CachedValues

__all__ = ["CachedValues", "Key", "Source", "cache_folder", "cache_key", "size_setting", "source_of"]
