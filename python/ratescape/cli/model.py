"""The options that `fit`, `scan` and `rates` share."""

import contextlib
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import asdict, dataclass
from typing import Any, Literal

from cyclopts import Parameter

from ratescape.errors import InputError
from ratescape.io.count_table import CountTable
from ratescape.io.tracks import only_name
from ratescape.phylo.sources import file_format

_PLACING = ("count", "chrom", "position")


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class SiteOptions:
    """What the sites are, and where to work on them.

    Parameters
    ----------
    site_class
        Sites that each get their own mean: codon; for counts, a column; for an alignment, auto (the
        default), none, or a table of positions and classes.
    confidence_level
        Of the intervals.
    count
        The column of counts, if it is called otherwise.
    position
        The column of 1-based positions, if it is called otherwise.
    chrom
        The column of chromosomes, if it is called otherwise.
    exposure
        The column of known multipliers of the mean, if it is called otherwise.
    threads
        The number of threads; by default all cores.
    scheduler
        The address of a Dask scheduler, whose workers must see the files at the same paths.
    """

    site_class: str | None = None
    confidence_level: float = 0.95
    count: str | None = None
    position: str | None = None
    chrom: str | None = None
    exposure: str | None = None
    threads: int | None = None
    scheduler: str | None = None

    def check_named(self, data: Any, sizes: dict[str, int] | None) -> None:
        """Refuses, before any work is done, sites that a track could give no chromosome."""
        kind, asked = file_format(data), {name: getattr(self, name) for name in _PLACING}
        if kind != "maf" and (
            kind or "chrom" not in CountTable(data, asked | {"site_class": None}).parts
        ):
            only_name(sizes)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Model(SiteOptions):
    """What to fit.

    Parameters
    ----------
    correlation
        The shape of the correlogram.
    variance
        The estimator of the standard errors; truncated is that of Deng & Moore.
    """

    correlation: Literal["free", "exponential", "linear"] = "free"
    variance: Literal["adaptive", "truncated"] = "adaptive"

    @contextlib.contextmanager
    def keywords(self, lags: str) -> Iterator[dict[str, Any]]:
        """The options as the library takes them, for as long as any cluster is connected."""
        keywords = {**asdict(self), "lags": lags_from(lags)}
        with cluster(keywords.pop("scheduler")) as executor:
            yield {**keywords, "executor": executor}


def lags_from(option: str) -> Any:
    return int(option) if option.isdecimal() else option


def site_classes(option: str | None) -> str:
    return "auto" if option is None else option


def for_alignment(keywords: dict[str, Any]) -> dict[str, Any]:
    """Without the options of count tables, which must not have been given."""
    rest = {**keywords, "site_class": site_classes(keywords["site_class"])}
    for name in ("count", "position", "chrom", "exposure", "variance"):
        if rest.pop(name) != getattr(Model, name):
            raise InputError(f"--{name} is for a table of counts, not for an alignment")
    return rest


@contextlib.contextmanager
def cluster(address: str | None) -> Iterator[Executor | None]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("--scheduler needs an extra: pip install 'ratescape[dask]'") from error
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with contextlib.closing(client):
        yield client.get_executor(pure=False)
