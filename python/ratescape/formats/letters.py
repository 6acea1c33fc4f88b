"""From sequences as a format gives them to a checked matrix of letters and its alphabet."""

import bisect
import functools
import statistics
import string
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ratescape import _core
from ratescape.errors import InputError
from ratescape.formats.content import Content
from ratescape.messages import shown

Alphabet = Literal["dna", "rna", "protein"]
Letters = NDArray[np.uint8]

SPACES = string.whitespace.encode()
NUCLEOTIDE_SIGNS = b"ACGTURYSWKMBDHVNXacgturyswkmbdhvnx?-.~"
PROTEIN_ONLY = b"EFIJLOPQZefijlopqz*"
_DOT, _GAP = ord("."), ord("-")


class Record(NamedTuple):
    #: Where it starts in the file.
    offset: int | None
    name: str
    #: It may hold spaces and line breaks.
    letters: bytes | memoryview


class Records(NamedTuple):
    records: Sequence[Record]
    #: What a dot stands for: a gap, the first sequence's letter, or whichever the data show.
    dot: Literal["gap", "match", "unstated"]
    alphabet: Alphabet | None = None


def missing_letters(letters: Letters, *, protein: bool) -> NDArray[np.bool_]:
    """Where the letters say nothing of the state."""
    return _missing(protein).take(letters)


@functools.cache
def _missing(protein: bool) -> NDArray[np.bool_]:
    return np.array(_core.missing_letters(protein))


def checked_letters(content: Content, found: Records) -> tuple[Letters, Alphabet]:
    records, alphabet = found.records, found.alphabet
    content.check_count(len(records))
    content.check_distinct("sequence", ((record.offset, record.name) for record in records))
    texts = [np.frombuffer(record.letters, np.uint8) for record in records]
    buffer, ends, seen = _core.joined_letters(texts)
    signs = set(seen)

    def refuse(strays: set[int], expected: str) -> None:
        if strays:
            first = int(np.isin(buffer, list(strays)).argmax())
            row = bisect.bisect(ends, first) - 1
            raise _stray(content, records[row], first - ends[row], expected)

    refuse(signs - set(NUCLEOTIDE_SIGNS + PROTEIN_ONLY), "a letter, '-' or '?'")
    if not buffer.size:
        raise content.error(None, "it holds no sequence letters")
    if len(set(lengths := np.diff(ends).tolist())) > 1:
        raise _ragged(content, records, lengths)
    letters = buffer.reshape(len(records), -1)
    if ord("~") in signs:
        letters[letters == ord("~")] = _GAP
    if _DOT in signs:
        _resolve_dots(content, found, letters)
    residues = signs & set(PROTEIN_ONLY)
    if alphabet == "protein" or (alphabet is None and residues and _is_protein(letters)):
        return letters, "protein"
    refuse(
        residues,
        "a nucleotide" + ' (if these are proteins, pass alphabet="protein")' * (not alphabet),
    )
    return letters, alphabet or ("rna" if signs & set(b"Uu") and not signs & set(b"Tt") else "dna")


def _is_protein(letters: Letters) -> bool:
    """In real proteins about 35% of letters are no nucleotide code, and 25% are A, C, G or T."""
    counts = np.bincount(letters.ravel()[:: letters.size >> 18 | 1], minlength=256)
    known = counts.sum() - counts[list(b"-?NXnx")].sum()
    residues, bases = (counts[list(signs)].sum() for signs in (PROTEIN_ONLY, b"ACGTUacgtu"))
    return bool(residues >= 0.05 * known and bases < 0.7 * known)


def _resolve_dots(content: Content, found: Records, letters: Letters) -> None:
    dots = letters == _DOT
    # The first sequence has nothing to match, so a dot in it shows that dots are gaps.
    may_match = found.dot != "gap" and not dots[0].any()
    if may_match and found.dot == "unstated" and dots[1:].mean() > 0.5:
        raise content.error(
            found.records[int(dots.any(axis=1).argmax())].offset,
            "most letters below the first sequence are '.', which may mean a gap or the first "
            "sequence's letter; write gaps as '-', and matches as letters",
        )
    fill = letters[0].copy() if may_match and found.dot == "match" else np.uint8(_GAP)
    np.copyto(letters, fill, where=dots)


def _stray(content: Content, record: Record, column: int, expected: str) -> InputError:
    sign = bytes(record.letters).translate(None, SPACES)[column : column + 4]
    return content.error(
        record.offset,
        f"sequence {shown(record.name)} has {sign.decode(errors='replace')[0]!r} in column "
        f"{column + 1}; expected {expected}",
    )


def _ragged(content: Content, records: Sequence[Record], lengths: list[int]) -> InputError:
    usual = statistics.mode(lengths)
    odd, length = next(pair for pair in zip(records, lengths, strict=True) if pair[1] != usual)
    other = records[lengths.index(usual)]
    starred = {bytes(record.letters).rstrip().endswith(b"*") for record in (odd, other)}
    cause = "the sequences are not aligned, or the file is cut short"
    if len(starred) == 2 and abs(length - usual) == 1:
        cause = "only one of them has a final '*', which counts as a column"
    return content.error(
        odd.offset,
        f"sequence {shown(odd.name)} has {length:,} letters but {shown(other.name)} has "
        f"{usual:,}; {cause}",
    )
