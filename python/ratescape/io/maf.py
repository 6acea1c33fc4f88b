"""Genome alignments in MAF files, as a stream of columns along a reference species."""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ratescape import _core
from ratescape.errors import InputError
from ratescape.io.opening import check_bgzip_end, matching_files
from ratescape.io.sources import reading
from ratescape.messages import counted, listed
from ratescape.options import whole_number
from ratescape.progress import Progress

_Pattern = str | os.PathLike[str]

#: For each count that the survey keeps: what it counts, and what became of them.
_NOTES = {
    "empty_files": ("file", "Found no blocks in {}."),
    "unplaced_blocks": ("block", "Left out {} with no letter of {reference}."),
    "inserted_columns": ("column", "Left out {} where {reference} has a gap."),
    "reference_copies": ("row", "Left out {} of {reference} after its first in a block."),
    "other_copies": ("row", "Merged {} with another of the same species and block{rule}."),
    "repeated_positions": ("position", "Merged the blocks that overlap at {}{rule}."),
    "unsorted_blocks": ("block", "Sorted {} found out of order."),
    "reversed_blocks": ("block", "Reverse-complemented {} with {reference} on the minus strand."),
    "unstranded_blocks": ("block", "Took the strand ? of {reference} as + in {}."),
}
_ROUTINE = (
    "inserted_columns",
    "repeated_positions",
    "unsorted_blocks",
    "reversed_blocks",
    "unstranded_blocks",
)


class Columns(NamedTuple):
    """Columns of one chromosome."""

    chrom: str
    #: 1-based and ascending, on the reference's plus strand.
    positions: NDArray[np.int64]
    #: ASCII, species by positions. A species that is absent has gaps.
    letters: NDArray[np.uint8]


@dataclass(frozen=True, kw_only=True, eq=False)
class MafShare:
    """A piece of the stream, which can be read wherever the files have the same paths."""

    #: The rows of `letters`.
    species: tuple[str, ...]
    _index: _core.MafIndex = field(repr=False)

    @property
    def sites(self) -> int:
        return self._index.sites

    @property
    def first(self) -> tuple[str, int]:
        """The chromosome and position of the first column."""
        return self._index.first

    @property
    def last(self) -> tuple[str, int]:
        return self._index.last

    def columns(self, size: int) -> Iterator[Columns]:
        """Batches of `size` columns, or fewer at the end of a chromosome."""
        stream = _core.MafColumns(self._index, whole_number("size", size, 1, sys.maxsize))
        while batch := stream.read():
            chrom, positions, letters = batch
            yield Columns(chrom, positions, letters.reshape(len(self.species), -1))


@dataclass(frozen=True, kw_only=True, eq=False)
class Maf(MafShare):
    """The whole stream of one or more files, and what a survey of them found."""

    #: What messages call the files.
    name: str
    #: Those of `species` that have a row somewhere.
    found: tuple[str, ...]
    #: The reference's row.
    reference: int
    #: The reference's chromosomes in the stream's order.
    chroms: tuple[str, ...]
    #: Sentences that count what was left out or resolved.
    notes: tuple[str, ...]
    #: Those that tell of species, rows or blocks that were left out, or merged within a block.
    losses: tuple[str, ...]

    @classmethod
    def open(
        cls,
        source: _Pattern | Iterable[_Pattern],
        *,
        species: Sequence[str] | None = None,
        reference: str | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Surveys a file, those that match a pattern, or a list of either."""
        name, files = _files(source)
        if twice := [each for each, count in Counter(species or ()).items() if count > 1]:
            raise InputError(f"each species must be named once, unlike {listed(twice)}")
        progress = progress or Progress()
        progress.begin("Surveying the alignment", sum(file.stat().st_size for file in files))
        index, seen, reference_row, tally = _core.survey_maf(
            [(str(file.absolute()), _printable(file)) for file in files],
            species,
            reference,
            progress.advance,
        )
        present = {each: rows for each, rows in seen if rows}
        if not present:
            raise InputError(
                f"cannot read {name}: found no alignment blocks; expected 'a' and 's' lines, "
                "each ending in LF or CRLF"
            )
        reference = seen[reference_row][0]
        kept = tuple(each for each, _ in seen) if species is None else tuple(species)
        found = tuple(each for each in kept if each in present)
        sides = f"{name} has {listed(present, 10)}"
        if species is not None:
            sides += f"; the tree has {listed(kept, 10)}"
        if reference not in kept:
            raise InputError(f"the reference, {reference}, is not in the tree: {sides}")
        if species is not None and len(found) < 2:
            raise InputError(f"fewer than two species are in both alignment and tree: {sides}")
        if index is None:
            raise InputError(f"no block has a letter of the reference, {reference}: {sides}")
        notes = dict(_notes(kept, present, reference, tally))
        return cls(
            species=kept,
            _index=index,
            name=name,
            found=found,
            reference=reference_row,
            chroms=tuple(index.chroms()),
            notes=tuple(notes),
            losses=tuple(note for note, lost in notes.items() if lost),
        )

    def shares(self, sites: int) -> list[MafShare]:
        """Consecutive pieces of about so many columns. A gzipped file is never cut."""
        pieces = self._index.shares(whole_number("sites", sites, 1, sys.maxsize))
        return [MafShare(species=self.species, _index=piece) for piece in pieces]


def _files(source: _Pattern | Iterable[_Pattern]) -> tuple[str, list[Path]]:
    """What to call the files, and each of them."""
    patterns = [source] if isinstance(source, str | os.PathLike) else list(source)
    if not patterns:
        raise InputError("expected at least one MAF file, not an empty list")
    files = [file for pattern in patterns for file in matching_files(pattern)]
    for file in files:
        with reading(str(file)):
            if not file.is_file():
                raise InputError(f"cannot read {file}: it must be a file that can be read twice")
            check_bgzip_end(file)
    more = f" and {counted(len(patterns) - 1, 'other')}" if len(patterns) > 1 else ""
    return os.fspath(patterns[0]) + more, files


def _notes(
    kept: Sequence[str], present: dict[str, int], reference: str, tally: dict[str, int]
) -> Iterator[tuple[str, bool]]:
    """Each sentence, and whether it tells of a loss."""
    if others := sorted(present.keys() - set(kept)):
        rows = counted(sum(present[each] for each in others), "row")
        yield f"Left out {rows} of species that are not in the tree: {', '.join(others)}.", True
    if absent := [each for each in kept if each not in present]:
        yield f"Found no rows of these species, which take no part: {', '.join(absent)}.", True
    rule = ", with N where their letters differ"
    for key, (noun, sentence) in _NOTES.items():
        if tally[key]:
            yield (
                sentence.format(counted(tally[key], noun), reference=reference, rule=rule),
                key not in _ROUTINE,
            )


def _printable(file: Path) -> str:
    return os.fsencode(file).decode(errors="replace")
