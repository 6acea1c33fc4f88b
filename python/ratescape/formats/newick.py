"""Newick, parsed without recursion so that depth costs nothing."""

import math
import re
from dataclasses import dataclass, field

from ratescape.errors import InputError
from ratescape.formats.content import MAX_SEQUENCES, Content
from ratescape.formats.statements import QUOTED, Statement, statements, unquoted
from ratescape.messages import shown

MAX_NODES = 2 * MAX_SEQUENCES
#: A line this long may have been wrapped within a word. After a shorter one, a comma is missing.
_WRAPPED = 60
#: The usual length, with its colon, is one token, which saves a third of the time.
_TOKEN = re.compile(rb":(\d{1,9}\.\d+)(?=[,)])|[(),:]|" + QUOTED + rb"|[^\s(),:]+(?:\n[^\s(),:]+)*")
_START = re.compile(rb"^[ \t]*(?:\d+[ \t]+\d+[ \t]*)?(?=[(\[])", re.MULTILINE)
_NUMBER = re.compile(rb"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
_PAML_MARK = re.compile(rb"[#$]\d+")


@dataclass
class Nodes:
    """A tree's nodes as they are met: the root first, and each parent before its children."""

    parents: list[int] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    lengths: list[float] = field(default_factory=list)
    offsets: list[int | None] = field(default_factory=list)

    def add(self, parent: int, offset: int | None) -> int:
        if len(self.parents) == MAX_NODES:
            raise InputError(f"the tree has more than {MAX_NODES:,} nodes, the limit")
        self.parents.append(parent)
        self.labels.append("")
        self.lengths.append(math.nan)
        self.offsets.append(offset)
        return len(self.parents) - 1

    def tips(self) -> list[int]:
        inner = set(self.parents)
        return [node for node in range(len(self.parents)) if node not in inner]


def newick_trees(content: Content) -> list[Statement]:
    """The trees of a file, unparsed. A title or PAML's counts may stand above, and notes below."""
    start = _START.search(content.data)
    if not start:
        first = shown(content.data.lstrip()[:240].partition(b"\n")[0])
        raise content.error(None, f"expected a Newick tree, which starts with '(', not {first}")
    title = content.data[: start.start()].rstrip()
    if title.endswith((b",", b");")):
        raise content.error(len(title), "expected a Newick tree, which starts with '('")
    trees = []
    for statement in statements(content, start.end()):
        text = statement.text.lstrip()
        if text.startswith(b"("):
            trees.append(statement)
        elif text.startswith((b"//", b"#")) and trees and not re.search(rb"\n\s*\(", text):
            break
        elif b"(" in text or b")" in text:
            offset = statement.offset + len(statement.text) - len(text)
            raise content.error(
                offset, f"expected a tree, which starts with '(', not {shown(text)}"
            )
    return trees


def parse_newick(content: Content, tree: Statement) -> Nodes:
    nodes = Nodes()
    node = nodes.add(-1, tree.offset)
    # The parts of a node come in this order; `last` is the latest that has been read.
    nothing, children, name, colon, length = range(5)
    last, at = nothing, tree.offset
    for match in _TOKEN.finditer(tree.text):
        if match[1] and last < colon:
            nodes.lengths[node], last = float(match[1]), length
            continue
        token, at = b":" if match[1] else match[0], tree.offset + match.start()
        if b"\n" in token:
            token = _unwrapped(content, at, token)
        if last == colon:
            if not _NUMBER.fullmatch(token) or math.isinf(float(token)):
                cause = f"expected a branch length after ':', not {shown(token)}"
                raise content.error(at, f"{cause}; is a comma missing, or a name not quoted?")
            nodes.lengths[node], last = float(token), length
        elif token == b"(" and last == nothing:
            node = nodes.add(node, at)
        elif token in (b",", b")"):
            if (node := nodes.parents[node]) < 0:
                raise content.error(at, f"unbalanced brackets: no '(' is open at {shown(token)}")
            node, last = (nodes.add(node, at), nothing) if token == b"," else (node, children)
        elif token == b":" and last < colon:
            last = colon
        elif token != b"(" and last < name:
            nodes.labels[node], nodes.offsets[node] = content.text(at, unquoted(token)), at
            last = name
        elif not _PAML_MARK.fullmatch(token):
            near = shown(tree.text[max(match.start() - 20, 0) : match.end() + 20].strip())
            hint = ", or a name with spaces or brackets needs quotes" if last == name else ""
            missing = "comma" if node else "';'"
            raise content.error(at, f"a {missing} is missing before {shown(token)} in {near}{hint}")
    if node:
        raise content.error(at, "unbalanced brackets: the tree ends before a '(' is closed")
    if last == colon:
        raise content.error(at, "expected a branch length after ':'")
    return nodes


def _unwrapped(content: Content, at: int, token: bytes) -> bytes:
    end = content.line_end(at)
    if end - content.data.rfind(b"\n", 0, at) <= _WRAPPED:
        raise content.error(at, f"a comma is missing at the end of the line, in {shown(token)}")
    return token.replace(b"\n", b"")
