"""What one run of one command knows about its own answer."""

from dataclasses import dataclass


@dataclass
class Scope:
    """Where a command's answer goes. Limits are only for a screen: a pipe or a file gets the whole answer.

    Internal, and may change: every_line, every_record, met_problem, only_text, withholds_data.
    """

    every_record: bool = False  # Its records go into a pipe or a file.
    every_line: bool = False  # So does their text.
    only_text: bool = False  # Nobody gets its records' fields.
    met_problem: bool = False
    withholds_data: bool = False  # The user asked that nothing of the program's or their own be shown.

    def row_limit(self, usual: int, lifted: bool = False) -> int | None:
        """Return how many records to yield, or None for all."""
        return None if lifted or self.every_record else usual

    def text_limit(self, usual: int, lifted: bool = False) -> int | None:
        """Return how many items or characters to show within one record, or None for all."""
        return None if lifted or self.every_line else usual
