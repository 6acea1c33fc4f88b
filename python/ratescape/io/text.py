"""Delimited text: finding the table in a file, and reading its fields as strings."""

import csv
import gzip
import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from ratescape.errors import InputError

#: How far into a file the table may start.
_HEAD_LINES = 1000
_LONGEST_LINE = 1 << 20
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?")
#: What a spreadsheet writes for a failed formula starts as a comment does, but is a value.
_FORMULA_ERROR = r"#(N/A|[A-Z/0]+[!?])"
_COMMENT = re.compile(rf"(?!{_FORMULA_ERROR})#")
_NO_DATA = re.compile(rf"\s*({_COMMENT.pattern}|track\b|browser\b|$)")
#: How a missing value may be spelled, in lower case.
MISSING = ["", ".", "na", "n/a", "#n/a", "nan", "none", "null"]
#: The column for whatever a line has beyond the header's columns.
SURPLUS = "\0surplus"


def is_number(field: str) -> bool:
    return _NUMBER.fullmatch(field) is not None


def _lines(path: Path, *, ends: bool = False) -> Iterator[str]:
    opener = gzip.open if path.suffix.lower() in (".gz", ".bgz") else open
    with opener(path, "rt", encoding="utf-8-sig", errors="replace", newline="") as file:
        while line := file.readline(_LONGEST_LINE):
            yield line if ends else line.rstrip("\r\n")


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
        label: str,
        is_header: Callable[[list[str]], bool],
        name_columns: Callable[[list[str]], list[str] | None],
    ) -> "TextTable":
        """Looks past titles and comments for a header, or a first row that needs none.

        `name_columns` gives names to the fields of a row, or None if they are no row of data.
        """
        head = list(itertools.islice(_lines(path), _HEAD_LINES))
        header: TextTable | None = None
        rows = 0
        for number, line in enumerate(head):
            headers = (split for split in _splits(line.lstrip("#")) if is_header(split[1]))
            # A title may name a column too, so a header stands only once two rows have borne it
            # out.
            if (found := next(headers, None)) and not (rows and _NO_DATA.match(line)):
                if header is not None and line == head[header.skipped - 1]:
                    return header
                header, rows = cls(path, found[0], _distinct(found[1]), number + 1), 0
            elif _NO_DATA.match(line):
                continue
            elif header is not None and header._fits(line):
                if (rows := rows + 1) == 2:
                    return header
            elif header is None or header._may_be_title(head):
                separator, fields = _splits(line)[0]
                if not rows and (names := name_columns(fields)):
                    return cls(path, separator, names, number)._with_lines_above(head)
        if header is not None:
            return header
        for number, line in enumerate(head):
            if not _NO_DATA.match(line):
                separator, fields = _splits(line)[0]
                return cls(path, separator, _distinct(fields), number + 1)
        raise InputError(f"{label} has no table in it")

    def _may_be_title(self, head: list[str]) -> bool:
        return self.separator == " " or len(self.names) == 1 or head[self.skipped - 1][0] == "#"

    def _fits(self, line: str) -> bool:
        fields = _split(line, self.separator)
        if len(self.names) == 1:
            return is_number(line.strip().strip('"'))
        aligned = "\t" not in line and len(fields) == len(self.names)
        return any(map(is_number, fields)) and (aligned or self.separator != " ")

    def _with_lines_above(self, head: list[str]) -> "TextTable":
        """Lines of the same shape above a table are no title: they are bad rows, or its header."""
        table = self
        for number in reversed(range(self.skipped)):
            if _NO_DATA.match(head[number]):
                continue
            separator, fields = _splits(head[number])[0]
            if (separator, len(fields)) != (self.separator, len(self.names)):
                break
            if not any(map(is_number, fields)):
                return replace(self, names=_distinct(fields), skipped=number + 1)
            table = replace(self, skipped=number)
        return table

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
            comment_prefix="# ",
            eol_char="\r" if next(_lines(self.path, ends=True)).endswith("\r") else "\n",
            encoding="utf8-lossy",
            truncate_ragged_lines=True,
            missing_columns="insert",
            raise_if_empty=False,
            glob=False,
        )
        first = pl.first()
        comment = first.str.starts_with("#") & ~first.str.contains(f"^{_FORMULA_ERROR}")
        fields = fields.filter(~comment.fill_null(False))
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
        rows = (number for number, line in numbered if not _COMMENT.match(line))
        return next(itertools.islice(rows, row, None), self.skipped + row + 1)


def _distinct(names: list[str]) -> list[str]:
    """Padding makes repeats distinct, but leaves them to clash if they name a needed column."""
    return [name + " " * names[:index].count(name) for index, name in enumerate(names)]
