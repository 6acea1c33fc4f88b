"""Many files of one gene each, in one run."""

import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

import ratescape as rs
from ratescape import executors, options
from ratescape.formats.content import alignment_format
from ratescape.formats.writing import ALIGNMENT_SUFFIXES, TREE_SUFFIXES
from ratescape.io.opening import files_among, matching_files
from ratescape.messages import listed
from ratescape.phylo.sources import file_format
from ratescape.progress import Progress

#: Gives the tables of one gene, from its data, its tree and the threads to use.
Study = Callable[[Any, Any, int | None], list[pl.DataFrame]]


class Inputs(NamedTuple):
    """Either one input, in the form that the library takes, or several genes."""

    single: str | list[str] | None
    genes: list[Path]

    @classmethod
    def named(cls, arguments: Sequence[str]) -> "Inputs":
        """The files of a MAF are one genome, and so are the count tables that one pattern names."""
        if not arguments:
            raise rs.InputError("give a table of counts, an alignment or a MAF")
        if len(arguments) == 1:
            files = matching_files(arguments[0])
            if len(files) == 1 or file_format(files) in (None, "maf"):
                return cls(str(files[0]) if len(files) == 1 else arguments[0], [])
            return cls(None, files)
        # A file that is missing fails alone, like any other bad one.
        files = [file for each in arguments for file in files_among(each) or [Path(each)]]
        return cls(list(arguments), []) if alignment_format(files[0]) == "maf" else cls(None, files)


def _stem(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).stem


class _Trees:
    """One tree for all genes, or a folder or pattern of them, each with its gene's stem."""

    def __init__(self, argument: str | None) -> None:
        files, self._argument = files_among(argument), argument
        if folder := len(files) == 1 and files[0].is_dir():
            files = [
                each for each in files[0].iterdir() if each.name.lower().endswith(TREE_SUFFIXES)
            ]
        self._paired = folder or (len(files) > 0 and not Path(argument or "").expanduser().exists())
        self._shared = None if argument is None or self._paired else rs.read_tree(argument)
        self._by_stem: dict[str, list[Path]] = {}
        for file in files:
            # IQ-TREE adds its suffix to the alignment's whole name.
            whole = _stem(file).lower().endswith(ALIGNMENT_SUFFIXES)
            self._by_stem.setdefault(_stem(Path(_stem(file)) if whole else file), []).append(file)

    def pair(self, gene: Path) -> tuple[Any, Any]:
        """A gene and its tree. A shared tree loses the tips that the gene lacks."""
        if self._shared is not None:
            alignment = rs.read_alignment(gene)
            return alignment, self._shared.matched(alignment.names, prune=True)
        if not self._paired:
            return gene, None
        found = self._by_stem.get(_stem(gene), [])
        if len(found) != 1:
            names = (
                f"several trees ({listed([each.name for each in found])})" if found else "no tree"
            )
            raise rs.InputError(f"{self._argument} has {names} with the stem {_stem(gene)!r}")
        return gene, found[0]


def each_gene(
    genes: list[Path], tree: str | None, analysis: Study, tables: int, threads: int | None
) -> tuple[list[pl.DataFrame], int]:
    """The tables of all genes, with `source` and `status`, and the exit status.

    A gene that fails has one row, whose status is the cause.
    """
    trees, workers = _Trees(tree), options.compute(threads).threads

    def run(gene: Path) -> tuple[list[pl.DataFrame], bool]:
        try:
            found, status = analysis(*trees.pair(gene), 1), "ok"
        except rs.InputError as error:
            found, status = [pl.DataFrame({"source": [None]})] * tables, str(error)
            print(f"ratescape: error: {gene}: {error}", file=sys.stderr)
        marked = [
            each.with_columns(source=pl.lit(str(gene)), status=pl.lit(status)) for each in found
        ]
        return marked, status == "ok"

    bar, pool = Progress(), ThreadPoolExecutor(workers)
    try:
        with bar.shown(None):
            results = list(executors.in_order(pool, run, [(gene,) for gene in genes], bar, "Genes"))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    joined = [
        pl.concat(each, how="diagonal_relaxed")
        for each in zip(*(found for found, _ in results), strict=True)
    ]
    ordered = [each.select("source", pl.exclude("source", "status"), "status") for each in joined]
    return ordered, int(not all(done for _, done in results))
