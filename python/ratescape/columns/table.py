"""The columns of an alignment as a table of sites, for the passes that read a table of counts."""

import copy
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl

from ratescape import options
from ratescape.columns.classes import SiteClasses
from ratescape.formats.letters import missing_letters
from ratescape.io.batches import CHROMOSOME_SPAN, Batch, Sequences, overlapped
from ratescape.io.count_table import C
from ratescape.io.maf import Columns
from ratescape.phylo.lengths import Shape
from ratescape.phylo.parsimony import parsimony
from ratescape.phylo.selection import Sites
from ratescape.phylo.sources import Source
from ratescape.progress import Progress


class ColumnTable:
    """Each observed site has its letters, and its count and exposure by parsimony."""

    parts = ("position",)

    def __init__(
        self,
        source: Source,
        tree: Shape,
        classes: SiteClasses,
        threads: int | None,
        progress: Progress,
    ) -> None:
        self.source, self._tree, self._classes, self._threads = source, tree, classes, threads
        self.name, self.progress = source.name, progress
        self.labels: list[Any] = list(classes.labels)
        self.codon = classes.frame is not None
        self.sites: int | None = None
        self.sequences = Sequences()

    def copy(self) -> "ColumnTable":
        return copy.copy(self)

    def check_strictly(self) -> None:
        """The source has been checked, and is in order."""

    def shares(self, rows: Callable[[int], int]) -> list["ColumnTable"]:
        # A column costs about as much as sixteen counts.
        parts = self.source.split(max(rows(16 * self.source.size) // 16, 1))
        return [ColumnTable(part, self._tree, self._classes, 1, Progress()) for part in parts]

    def feed(self, make: Callable[[], C], overlap: int, task: str = "Reading") -> C:
        consumer, sequences, sites = make(), Sequences(), 0
        self.progress.begin(task, self.source.size)
        for batch, repeated in overlapped(self.batches_after(sequences), overlap):
            consumer.add(batch, repeated)
            sites += batch.size - repeated
        self.sites, self.sequences = sites, sequences
        return consumer

    def batches_after(self, sequences: Sequences, *following: Any) -> Iterator[Batch]:
        for table in (self, *following):
            for columns in table.source.columns():
                if (batch := self._observed(columns, sequences)[0]).size:
                    yield batch

    def described(self, *, residues: bool) -> Iterator[tuple[Batch, pl.DataFrame]]:
        """Each batch, with a row for each of its columns that says whether it was `observed`."""
        sequences, source, start = Sequences(), self.source, 0
        for columns in source.columns():
            batch, observed = self._observed(columns, sequences)
            present = np.zeros(len(observed), np.uint32)
            for row in columns.letters:
                present += ~missing_letters(row, protein=source.alphabet == "protein")
            rows: dict[str, Any] = {
                "position": columns.positions,
                "observed": observed,
                "sequences": present,
            }
            rows |= {"chrom": columns.chrom} if source.chroms else {}
            letters = columns.letters[source.reference] if source.chroms and residues else None
            if isinstance(source.data, Sites) and source.data.columns is not None:
                assert source.data.residues is not None
                some = slice(start, start := start + len(observed))
                rows["column"], letters = source.data.columns[some], source.data.residues[some]
            if letters is not None:
                rows["residue"] = pl.Series(map(chr, range(128))).gather(letters)
            yield batch, pl.DataFrame(rows)

    def _observed(self, columns: Columns, sequences: Sequences) -> tuple[Batch, np.ndarray]:
        chrom, positions, letters = columns
        sequences.opening = sequences.opening or int(positions[0])
        sequences.extend([(chrom or None,)], [int(positions[-1])])
        origin = (sequences.first + len(sequences.names) - 1) * CHROMOSOME_SPAN
        compute = options.compute(self._threads)
        counts, exposures = parsimony(
            compute, letters, self.source.alphabet == "protein", self._tree
        )
        if not (observed := exposures > 0).all():
            positions, letters = positions[observed], letters.compress(observed, 1)
            counts, exposures = counts[observed], exposures[observed]
        # A share counts its chromosomes from its own first, and the classes from the first of all.
        whole = (
            self.source.chroms.index(chrom) * CHROMOSOME_SPAN
            if self._classes.table and chrom
            else 0
        )
        classes = self._classes.of(positions + whole)
        self.progress.advance(len(observed))
        return Batch(
            counts, origin, positions, classes, False, exposures, sequences, letters
        ), observed
