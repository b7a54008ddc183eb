"""The list in which covey returns rows."""

from typing import TypeVar

Row = TypeVar("Row")


class Table(list[Row]):
    """A list of rows, taken at one moment."""
