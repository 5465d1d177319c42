"""The summary of native memory tracking, which a crash log has under -XX:NativeMemoryTracking.

Source: MemSummaryReporter in services/memReporter.cpp and nmt/memReporter.cpp, JDK 8 to 25.
"""

from ddrshell.backends.crash_log.log import MAX_SHORT_LINE, SIZE, Log, pattern, size_of
from ddrshell.model.native_blocks import Amount, Category

CATEGORY = pattern(r"- +(\w[\w /-]{0,60}?) \(reserved=")
MALLOC = pattern(rf"\(malloc={SIZE}b? (?:(?:tag|type)=[\w /-]{{1,60}} )?#(\d{{1,20}})\)")
ARENAS = pattern(rf"\(arena={SIZE}b? #")


def malloc_categories(log: Log) -> list[Category]:
    """Return what each category took from malloc and in arenas, the largest first, rounded as the log has it."""
    parts: dict[str, list[Category]] = {}
    current = list[Category]()
    for line in log.after("Native Memory Tracking:"):
        text = line.text[:MAX_SHORT_LINE]
        if title := CATEGORY.match(text):
            current = parts[title[1]] = []
        elif taken := MALLOC.match(text):
            current.append(Category("malloc", Amount(int(taken[3]), size_of(taken[1], taken[2]))))
        elif taken := ARENAS.match(text):
            current.append(Category("arenas", Amount(0, size_of(taken[1], taken[2]))))
    categories = (
        Category(name, Amount(), each) if len(each) > 1 else Category(name, each[0].own)
        for name, each in parts.items()
        if each
    )
    return sorted(categories, key=lambda category: -category.total.bytes)
