"""The summary of native memory tracking, which a crash log has under -XX:NativeMemoryTracking.

Source: MemSummaryReporter in services/memReporter.cpp and nmt/memReporter.cpp, JDK 8 to 25.
"""

from ddrshell.backends.crash_log.log import MAX_SHORT_LINE, SIZE, Log, pattern, size_of
from ddrshell.model.native_blocks import Amount, Category

CATEGORY = pattern(r"- +(\w[\w /-]{0,60}?) \(reserved=")
MALLOC = pattern(rf"\(malloc={SIZE}b? (?:(?:tag|type)=[\w /-]{{1,60}} )?#(\d{{1,20}})\)")


def malloc_categories(log: Log) -> list[Category]:
    """Return what each category took from malloc, the largest first, rounded as the log has it."""
    categories, name = [], None
    for line in log.after("Native Memory Tracking:"):
        text = line.text[:MAX_SHORT_LINE]
        if title := CATEGORY.match(text):
            name = title[1]
        elif name and (taken := MALLOC.match(text)):
            categories.append(Category(name, Amount(int(taken[3]), size_of(taken[1], taken[2]))))
            name = None
    return sorted(categories, key=lambda category: -category.own.bytes)
