"""The options that commands on alignments share."""

from dataclasses import dataclass
from typing import Any

from cyclopts import Parameter

from ratescape.errors import InputError


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Sites:
    """Which sites of an alignment to use.

    Parameters
    ----------
    mask
        Sites to leave out: lowercase, cpg or a BED file. It may be given more than once.
    reference
        The sequence to number the sites by. Columns in which it has a gap are left out.
    first_position
        The position of the first site.
    """

    mask: tuple[str, ...] = ()
    reference: str | None = None
    first_position: int = 1

    def keywords(self) -> dict[str, Any]:
        return {
            "mask": self.mask,
            "reference": self.reference,
            "first_position": self.first_position,
        }


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Phylogeny(Sites):
    """How to read an alignment.

    Parameters
    ----------
    tree
        For an alignment: a topology, as a file or Newick text. Without one, it is searched for. For
        many genes, it may be a folder or quoted pattern of trees that have their stems.
    model
        Such as HKY or LG+F. By default GTR+F; for protein, LG unless another fits far better.
    fixed_lengths
        Keep the proportions of the tree's lengths, rather than estimate them.
    """

    tree: str | None = None
    model: str | None = None
    fixed_lengths: bool = False

    def fitted(self) -> dict[str, Any]:
        return {**self.keywords(), "model": self.model, "fixed_lengths": self.fixed_lengths}

    def inputs(self) -> list[str | None]:
        return [self.tree, *self.mask]

    def refuse(self) -> None:
        """For a table of counts."""
        for name, value in vars(self).items():
            if value != getattr(Phylogeny, name):
                raise InputError(f"--{name.replace('_', '-')} is for an alignment, not for counts")
