"""Which columns of an alignment are sites, and how they are numbered."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ratescape import options
from ratescape.errors import InputError
from ratescape.formats.letters import Letters
from ratescape.formats.names import reference_row
from ratescape.io.batches import MAX_POSITION
from ratescape.io.regions import read_regions
from ratescape.messages import listed
from ratescape.phylo.alignment import Alignment

Positions = NDArray[np.int64]

GAP = ord("-")
_LOWER = 0x20


@dataclass(frozen=True)
class Mask:
    """The sites to leave out."""

    lowercase: bool = False
    cpg: bool = False
    #: The starts of the regions of each chromosome, rising, and the furthest end up to each.
    regions: tuple[dict[str | None, tuple[Positions, Positions]], ...] = ()

    @classmethod
    def read(cls, mask: Any, alphabet: str) -> "Mask":
        """From "lowercase", "cpg", a table or file of regions, or a list of those."""
        parts = [] if mask is None else mask if isinstance(mask, list | tuple) else [mask]
        words = [part.lower() if isinstance(part, str) else None for part in parts]
        if "cpg" in words and alphabet == "protein":
            raise InputError("a protein alignment has no CpG sites to mask")
        tables = (p for p, w in zip(parts, words, strict=True) if w not in ("lowercase", "cpg"))
        return cls("lowercase" in words, "cpg" in words, tuple(map(_by_chromosome, tables)))

    def __bool__(self) -> bool:
        return self.lowercase or self.cpg or bool(self.regions)

    def check_chromosomes(self, chroms: tuple[str, ...] | None) -> None:
        """None stands for the one sequence of an alignment, which any one name may mean."""
        for table in self.regions:
            names = [name for name in table if name is not None]
            if chroms is None and len(table) > 1:
                raise InputError(f"the mask lies on several chromosomes ({listed(names)})")
            if chroms is not None and not names and len(chroms) > 1:
                raise InputError("the sites lie on several chromosomes, but the mask names none")
            if chroms is not None and names and not set(names) & set(chroms):
                raise InputError(
                    f"none of the mask's chromosomes ({listed(names)}) is among those of the "
                    f"alignment ({listed(chroms)}); spell them alike"
                )

    def covers(
        self, chrom: str | None, positions: Positions, letters: Letters, reference: int | None
    ) -> NDArray[np.bool_]:
        """Whether each of some neighbouring columns is left out."""
        masked = np.zeros(len(positions), bool)
        if self.lowercase:
            for row in letters if reference is None else letters[reference, None]:
                masked |= row >= ord("a")
        if self.cpg:
            pairs = np.zeros(max(len(positions) - 1, 0), bool)
            for row in letters:
                pairs |= _starts_cpg(row)
            pairs &= np.diff(positions) == 1
            masked[:-1] |= pairs
            masked[1:] |= pairs
        for table in self.regions:
            found = (
                next(iter(table.values())) if chrom is None or None in table else table.get(chrom)
            )
            if found is not None:
                last = np.searchsorted(found[0], positions) - 1
                masked |= (last >= 0) & (found[1][last] >= positions)
        return masked


def _starts_cpg(sequence: Letters) -> NDArray[np.bool_]:
    starts: NDArray[np.bool_] = (sequence[:-1] | _LOWER == ord("c")) & (
        sequence[1:] | _LOWER == ord("g")
    )
    return starts


def _in_cpg(letters: Letters) -> NDArray[np.bool_]:
    """The columns of a CG in any sequence, whatever gaps lie between the two."""
    found = np.zeros(letters.shape[1], bool)
    for row in letters:
        columns = np.flatnonzero(row != GAP)
        starts = _starts_cpg(row[columns])
        found[columns[:-1][starts]] = found[columns[1:][starts]] = True
    return found


def _by_chromosome(data: Any) -> dict[str | None, tuple[Positions, Positions]]:
    word = isinstance(data, str) and not Path(data).suffix and not Path(data).exists()
    if word or isinstance(data, int | float):
        raise InputError(f"mask must be 'lowercase', 'cpg' or regions, not {data!r}")
    regions = read_regions(data, stranded=False)
    groups = {None: np.arange(len(regions.starts))} if regions.chroms is None else {}
    if regions.chroms is not None:
        rows = (
            regions.chroms.alias("chrom").to_frame().with_row_index().group_by("chrom").agg("index")
        )
        groups = {name: each.to_numpy() for name, each in zip(*rows, strict=True)}
    ordered = {name: rows[np.argsort(regions.starts[rows])] for name, rows in groups.items()}
    return {
        name: (regions.starts[rows], np.maximum.accumulate(regions.ends[rows]))
        for name, rows in ordered.items()
    }


class Sites(NamedTuple):
    """The columns that have a position. Those that are masked hold gaps."""

    letters: Letters
    positions: Positions
    #: The 1-based column of each, and the reference's letter there, if there is a reference.
    columns: Positions | None
    residues: Letters | None


def select_sites(
    alignment: Alignment, mask: Any, reference: str | None, first_position: int
) -> Sites:
    """With a `reference`, the columns in which it has a gap have no position, and are left out."""
    first = options.whole_number(
        "first_position", first_position, 1, MAX_POSITION - alignment.sites
    )
    letters, row, columns, residues = alignment.letters, None, None, None
    chosen = Mask.read(mask, alignment.alphabet)
    in_cpg = _in_cpg(letters) if chosen.cpg else np.zeros(alignment.sites, bool)
    if reference is not None:
        row = reference_row(alignment.names, reference)
        kept = np.flatnonzero(letters[row] != GAP)
        if not len(kept):
            raise InputError(f"the reference {reference!r} has only gaps")
        letters, columns, in_cpg = letters.take(kept, 1), kept + 1, in_cpg[kept]
        residues = letters[row]
    positions = np.arange(first, first + letters.shape[1])
    if chosen:
        chosen.check_chromosomes(None)
        masked = in_cpg | replace(chosen, cpg=False).covers(None, positions, letters, row)
        if masked.all():
            raise InputError("the mask leaves out every site of the alignment")
        letters = np.where(masked, np.uint8(GAP), letters)
    return Sites(letters, positions, columns, residues)
