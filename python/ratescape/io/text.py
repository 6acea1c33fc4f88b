"""Delimited text: finding the table in a file, and reading its fields as strings."""

import csv
import gzip
import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from ratescape.errors import InputError

#: How far into a file the table may start.
_HEAD_LINES = 1000
_LONGEST_LINE = 1 << 20
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?")
_NO_DATA = re.compile(r"\s*(#|track\b|browser\b|$)")
#: How a missing value may be spelled, in lower case.
MISSING = ["", ".", "na", "n/a", "#n/a", "nan", "none", "null"]
#: The column for whatever a line has beyond the header's columns.
SURPLUS = "\0surplus"


def is_number(field: str) -> bool:
    return _NUMBER.fullmatch(field) is not None


def _lines(path: Path) -> Iterator[str]:
    opener = gzip.open if path.suffix.lower() in (".gz", ".bgz") else open
    with opener(path, "rt", encoding="utf-8-sig", errors="replace", newline="\n") as file:
        while line := file.readline(_LONGEST_LINE):
            yield line.rstrip("\r\n")


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = line.strip().replace("\t", " ")
    try:
        fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []
    return [field.strip() for field in fields]


def _splits(line: str) -> list[tuple[str, list[str]]]:
    """The ways to split a line, likeliest first."""
    found = [separator for separator in "\t;,| " if separator in line.strip(" ")]
    return [(separator, _split(line, separator)) for separator in found or "\t"]


@dataclass(frozen=True)
class TextTable:
    """Where a table starts in a file, and how its lines are split."""

    path: Path
    separator: str
    names: list[str]
    #: The lines before the first row.
    skipped: int

    @classmethod
    def find(
        cls,
        path: Path,
        is_header: Callable[[list[str]], bool],
        name_columns: Callable[[list[str]], list[str] | None],
    ) -> "TextTable":
        """Looks past titles and comments for a header, or a first row that needs none.

        `name_columns` gives names to the fields of a row, or None if they are no row of data.
        """
        head = list(itertools.islice(_lines(path), _HEAD_LINES))
        header: TextTable | None = None
        title: TextTable | None = None
        for number, line in enumerate(head):
            if header is not None and not header._fits(line):
                header = None
            if header is not None and any(map(is_number, _split(line, header.separator))):
                return header
            for separator, fields in _splits(line.lstrip("#")):
                if is_header(fields):
                    header = cls(path, separator, _distinct(fields), number + 1)
                    break
            else:
                if header is not None or _NO_DATA.match(line):
                    continue
                separator, fields = _splits(line)[0]
                if names := name_columns(fields):
                    # Words above as many columns are a header, though not one that we know.
                    if title and len(title.names) == len(fields) and title.separator == separator:
                        return title
                    return cls(path, separator, names, number)
                if title is None or not any(map(is_number, fields)):
                    title = cls(path, separator, _distinct(fields), number + 1)
        if found := header or title:
            return found
        raise InputError(f"{path} has no table in it")

    def _fits(self, line: str) -> bool:
        """Whether a line could lie under this header: a title that names a column is none."""
        if _NO_DATA.match(line) or len(self.names) == 1:
            return True
        return self.separator != " " or len(_split(line, " ")) >= len(self.names)

    def scan(self) -> pl.LazyFrame:
        """Every line but comments, as a row of strings. An empty line is a row of nulls."""
        names = [*self.names, SURPLUS]
        aligned = self.separator == " "
        fields = pl.scan_csv(
            self.path,
            has_header=False,
            separator="\x1f" if aligned else self.separator,
            quote_char=None if aligned else '"',
            schema=dict.fromkeys(["line"] if aligned else names, pl.String),
            skip_lines=self.skipped,
            comment_prefix="#",
            encoding="utf8-lossy",
            truncate_ragged_lines=True,
            missing_columns="insert",
            raise_if_empty=False,
            glob=False,
        )
        if not aligned:
            return fields
        words = fields.select(pl.col("line").str.extract_all(r'"[^"]*"|\S+'))
        return words.select(
            pl.col("line").list.get(index, null_on_oob=True).str.strip_chars('"').alias(name)
            for index, name in enumerate(names)
        )

    def line_of(self, row: int) -> int:
        """The line, counted from 1, that a row of `scan` came from."""
        numbered = itertools.islice(enumerate(_lines(self.path), 1), self.skipped, None)
        rows = (number for number, line in numbered if not line.startswith("#"))
        return next(itertools.islice(rows, row, None), self.skipped + row + 1)


def _distinct(names: list[str]) -> list[str]:
    """Padding makes repeats distinct, and leaves them to clash if they name a column that we use."""
    return [name + " " * names[:index].count(name) for index, name in enumerate(names)]
