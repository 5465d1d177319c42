"""The text that Java's own `toString` gives for the class library's value objects."""
