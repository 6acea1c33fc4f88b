"""Delimited text: finding the table in a file, and splitting its lines into fields.

A row is always one line. A quote that could span lines would let a stray one swallow rows unseen.
"""

import collections
import csv
import gzip
import itertools
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ratescape.errors import InputError

#: How far into a file the table may start.
_HEAD_LINES = 1000
_LONGEST_LINE, MAX_COLUMNS = 1 << 20, 10_000
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?")
#: What a spreadsheet writes for a failed formula starts as a comment does, but is a value.
_FORMULA_ERROR = r"#(N/A|[A-Z/0]+[!?])"
_COMMENT = re.compile(rf"(?!{_FORMULA_ERROR})#")
_NO_DATA = re.compile(rf"\s*({_COMMENT.pattern}|track\b|browser\b|$)")
#: How a missing value may be spelled, in lower case.
MISSING = ["", ".", "na", "n/a", "#n/a", "nan", "none", "null"]
#: How a cell starts that a spreadsheet would run. A lone sign, or a number, is none.
FORMULA = r"[ \t\r]*(?:=|@|[-+][\d.]*[^\d.])"
#: The column for whatever a line has beyond the header's columns.
SURPLUS = "\0surplus"
_CSV_OPTIONS: dict[str, Any] = {
    "has_header": False,
    "quote_char": None,
    "encoding": "utf8-lossy",
    "raise_if_empty": False,
}


def is_number(field: str) -> bool:
    return _NUMBER.fullmatch(field) is not None


def _open(path: Path, mode: str, **options: Any) -> Any:
    return (gzip.open if path.suffix.lower() in (".gz", ".bgz") else open)(path, mode, **options)


def _lines(path: Path, *, ends: bool = False) -> Iterator[str]:
    with _open(path, "rt", encoding="utf-8-sig", errors="replace", newline="") as file:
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


def _distinct(names: list[str]) -> list[str]:
    """Padding makes repeats distinct, but leaves them to clash if they name a needed column."""
    earlier: dict[str, Iterator[int]] = collections.defaultdict(itertools.count)
    return [name + " " * next(earlier[name]) for name in names]


def _head(path: Path, label: str) -> list[str]:
    head: list[str] = []
    for number, line in enumerate(itertools.islice(_lines(path), _HEAD_LINES), 1):
        if not head and "\0" in line:
            raise InputError(
                f"{label} is not UTF-8 text; save it as that, or name it by its format"
            )
        if len(line) == _LONGEST_LINE or max(map(line.count, "\t;,|")) >= MAX_COLUMNS:
            raise InputError(
                f"{label}, line {number} is past the limit of {MAX_COLUMNS:,} columns and "
                f"{_LONGEST_LINE:,} characters; a table has a row for each site"
            )
        head.append(line)
    if any(line.startswith(("fixedStep", "variableStep")) for line in head):
        raise InputError(f"{label} is a wiggle file; convert it to bedGraph or bigWig")
    return head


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
        known_names: Callable[[list[str]], int],
        name_columns: Callable[[list[str]], list[str] | None],
    ) -> "TextTable":
        """Looks past titles and comments for a header, or a first row that needs none.

        `known_names` counts the columns that some fields name, or gives 0 if a needed one is
        absent. `name_columns` gives names to the fields of a row, or None if they are no row of
        data.
        """
        head = _head(path, label)
        header: TextTable | None = None
        rows = 0
        for number, line in enumerate(head):
            headers = (split for split in _splits(line.lstrip("#")) if known_names(split[1]))
            # A title may name a column too, so a header stands only once two rows bear it out.
            if (found := next(headers, None)) and not (rows and _NO_DATA.match(line)):
                if header is not None and line == head[header.skipped - 1]:
                    return header
                header, rows = cls(path, found[0], _distinct(found[1]), number + 1), 0
            elif _NO_DATA.match(line):
                continue
            elif header is not None and header._has_row_names(head, line):
                return replace(header, names=["\0row names", *header.names])
            elif header is not None and header._fits(line):
                if (rows := rows + 1) == 2:
                    return header
            elif header is None or (known_names(header.names) == 1 and header._may_be_title(head)):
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

    def _has_row_names(self, head: list[str], line: str) -> bool:
        """R starts each row with a quoted name, and gives that column none in the header."""
        fields = _split(line, self.separator)
        quoted = head[self.skipped - 1].startswith('"') and line.startswith('"')
        return quoted and len(fields) == len(self.names) + 1 and fields[-1] != ""

    def _fits(self, line: str) -> bool:
        if len(self.names) == 1:
            return is_number(line.strip().strip('"'))
        fields = _split(line, self.separator)
        aligned = "\t" not in line and len(fields) == len(self.names)
        return any(map(is_number, fields)) and (aligned or self.separator != " ")

    def _with_lines_above(self, head: list[str]) -> "TextTable":
        """Lines of the same shape above a table are no title: they are bad rows, or its header."""
        table = self
        for number in reversed(range(self.skipped)):
            separator, fields = _splits(head[number].lstrip("#"))[0]
            alike = (separator, len(fields)) == (self.separator, len(self.names))
            numeric = any(map(is_number, fields))
            prose = separator == " " or len(fields) == 1
            if _NO_DATA.match(head[number]) and (prose or numeric or not alike):
                continue
            if not alike:
                break
            if not numeric:
                return replace(self, names=_distinct(fields), skipped=number + 1)
            table = replace(self, skipped=number)
        return table

    def _line_end(self) -> str:
        return "\r" if next(_lines(self.path, ends=True)).endswith("\r") else "\n"

    def lines(self) -> pl.LazyFrame:
        """Those of the table, as the column `line`."""
        return pl.scan_csv(
            self.path,
            separator="\x1f",
            schema={"line": pl.String},
            skip_lines=self.skipped,
            eol_char=self._line_end(),
            glob=False,
            **_CSV_OPTIONS,
        )

    def plain_rows(self, integers: Collection[str], size: int) -> Iterator[pl.DataFrame | None]:
        """The same split by Polars, which is quicker, in blocks of about `size` bytes.

        None stands for a block that it may have split wrongly. A streaming query would not do: it
        can pass on the rows after a block that failed before it reports the failure.
        """
        if self.separator == " " or self._line_end() == "\r":
            yield None
            return
        with _open(self.path, "rb") as file:
            for _ in range(self.skipped):
                file.readline()
            while block := file.read(size) + file.readline():
                yield self._plain(block, integers)

    def _plain(self, block: bytes, integers: Collection[str]) -> pl.DataFrame | None:
        try:
            rows = pl.read_csv(
                block,
                separator=self.separator,
                schema={name: pl.Int64 if name in integers else pl.String for name in self.names},
                # Comparing every field with NA would take a tenth of the time.
                null_values=dict.fromkeys(integers, "NA") if b"N" in block else None,
                **_CSV_OPTIONS,
            )
        except pl.exceptions.PolarsError:
            return None
        lines = np.count_nonzero(np.frombuffer(block, np.uint8)[:-1] == ord("\n")) + 1
        # A field that starts with a space, a quote or "#" sorts before "$".
        plain = all(str(column.min()) >= "$" for column in rows if column.dtype == pl.String)
        return rows if plain and rows.height == lines else None

    def fields(self, lines: pl.Series, columns: list[str]) -> pl.DataFrame:
        """These columns and the surplus, as strings, for each line that is no comment."""
        if (comments := lines.str.starts_with("#")).any():
            lines = lines.filter(
                ~(comments & ~lines.str.contains(f"^{_FORMULA_ERROR}")).fill_null(False)
            )
        line, count = pl.lit(lines), len(self.names)
        indices = {name: self.names.index(name) for name in columns}
        quoted = lines.str.contains('"', literal=True).any()
        if self.separator == "\t" or not (quoted or self.separator == " "):
            parts = lines.str.splitn(self.separator, count + 1).struct.unnest()
            fields = {name: pl.nth(index) for name, index in indices.items()}
            surplus = pl.nth(count).str.strip_chars(f"{self.separator} ")
        else:
            separator, quote = re.escape(self.separator), r'"(?:[^"]|"")*"'
            if self.separator == " ":
                words = line.str.extract_all(rf"{quote}|\S+")
            else:
                words = (self.separator + line).str.extract_all(
                    rf"{separator}(?: *{quote})?[^{separator}]*"
                )
                words = words.list.eval(pl.element().str.slice(1))
            parts = pl.select(words)
            fields = {
                name: pl.first().list.get(index, null_on_oob=True)
                for name, index in indices.items()
            }
            surplus = pl.first().list.slice(count).list.join("").str.strip_chars('" ')
        if quoted:
            fields = {
                name: field.str.replace(r'^ *"(.*)" *$', "$1").str.replace_all(
                    '""', '"', literal=True
                )
                for name, field in fields.items()
            }
        return parts.select(**fields, **{SURPLUS: surplus})

    def line_of(self, row: int) -> int:
        """The line, counted from 1, that a row of `fields` came from."""
        numbered = itertools.islice(enumerate(_lines(self.path), 1), self.skipped, None)
        rows = (number for number, line in numbered if not _COMMENT.match(line))
        return next(itertools.islice(rows, row, None), self.skipped + row + 1)
