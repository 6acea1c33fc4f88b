"""Clustal and Stockholm: blocks of lines, each a name and a piece of its sequence."""

from collections.abc import Iterable, Iterator

from ratescape.formats.content import Content
from ratescape.formats.letters import Record, Records
from ratescape.messages import shown

#: A line's offset, its name and its letters.
Piece = tuple[int, bytes, bytes]


def read_clustal(content: Content, start: int) -> Records:
    return Records(joined(content, _clustal_pieces(content, start)), "unstated")


def read_stockholm(content: Content, start: int) -> Records:
    return Records(joined(content, _stockholm_pieces(content, start)), "gap")


def joined(content: Content, pieces: Iterable[Piece | None]) -> list[Record]:
    """The pieces of each name, end to end. None stands between two blocks."""
    sequences: dict[bytes, tuple[int, list[bytes]]] = {}
    block: set[bytes] = set()
    for piece in pieces:
        if piece is None:
            block.clear()
            continue
        offset, name, letters = piece
        if name in block:
            raise content.error(offset, f"the sequence name {shown(name)} is repeated")
        block.add(name)
        sequences.setdefault(name, (offset, []))[1].append(letters)
        content.check_count(len(sequences))
    return [
        Record(offset, content.text(offset, name), b"".join(parts))
        for name, (offset, parts) in sequences.items()
    ]


def _clustal_pieces(content: Content, start: int) -> Iterator[Piece | None]:
    for offset, line in content.lines(content.line_end(start)):
        if not line.strip(b" \t*:."):
            yield None
            continue
        words = line.split()
        # A count of the residues so far may end the line.
        yield _piece(content, offset, words[:-1] if words[2:] and words[-1].isdigit() else words)


def _stockholm_pieces(content: Content, start: int) -> Iterator[Piece | None]:
    for offset, line in content.lines(start):
        words = line.split(None, 1)
        # Splitting looks at each letter in turn, which a search does not.
        words = line.split() if words and any(map(words[-1].__contains__, b" \t")) else words
        if not words:
            yield None
        elif words[0].startswith(b"//"):
            for later, rest in content.lines(offset):
                if rest.lstrip(b"# ").upper().startswith(b"STOCKHOLM"):
                    raise content.error(later, "a second alignment starts; give each its own file")
            return
        elif not words[0].startswith(b"#"):
            yield _piece(content, offset, words)
    raise content.error(len(content.data) - 1, "the closing '//' is missing; is it cut short?")


def _piece(content: Content, offset: int, words: list[bytes]) -> Piece:
    if len(words) != 2:
        found = shown(b" ".join(words))
        raise content.error(offset, f"expected a name without spaces, then letters, not {found}")
    return offset, words[0], words[1]
