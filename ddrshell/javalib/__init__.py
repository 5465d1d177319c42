"""The class library's objects as values, on any VM."""
