"""Pairing a tree's tips with an alignment's sequences."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from ratescape.errors import InputError
from ratescape.messages import listed, shown

_Key = Callable[[str], str]


def _underscored(name: str) -> str:
    return name.replace(" ", "_")


def _first_word(name: str) -> str:
    return next(iter(name.split()), name)


#: What to compare of a tip and of a sequence, from the most exact.
_RULES: list[tuple[_Key, _Key]] = [
    (str, str),
    (_underscored, _underscored),
    (str, _first_word),
    (_first_word, str),
]
_NEAR_MISSES: list[tuple[_Key, str]] = [
    (lambda name: _underscored(name).casefold(), "differ in letter case"),
    (lambda name: _underscored(name)[:10], "agree in the 10 characters that strict PHYLIP keeps"),
    (lambda name: "".join(filter(str.isalnum, name)), "differ in punctuation"),
]


def _grouped(names: Iterable[str], key: _Key) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[key(name)].append(name)
    return groups


def paired_tips(tips: Sequence[str], names: Sequence[str], *, prune: bool) -> list[str]:
    """The tip for each name. A rule pairs two only if neither has a rival."""
    tip_of: dict[str, str] = {}
    spare, lacking = list(tips), list(names)
    for tip_key, name_key in _RULES:
        candidates = _grouped(spare, tip_key)
        for key, group in _grouped(lacking, name_key).items():
            if len(group) == len(candidates[key]) == 1:
                tip_of[group[0]] = candidates[key][0]
        taken = set(tip_of.values())
        spare = [tip for tip in spare if tip not in taken]
        lacking = [name for name in lacking if name not in tip_of]
        if not lacking and (prune or not spare):
            return [tip_of[name] for name in names]
    sides = [("the alignment", lacking), ("the tree", spare)]
    parts = [f"only in {side}: {listed(only)}" for side, only in sides if only]
    raise InputError(
        "; ".join(["the tree and the alignment differ", *parts, _hint(spare, lacking)])
    )


def _hint(spare: list[str], lacking: list[str]) -> str:
    for key, how in _NEAR_MISSES:
        tips = _grouped(spare, key)
        for name in lacking:
            if near := tips.get(key(name)):
                return f"{shown(name)} and {shown(near[0])} {how}"
    if lacking:
        return "every sequence needs one tip of its name"
    return "tree.pruned(names) keeps only the tips that it is given"


def reference_row(names: Sequence[str], reference: object) -> int:
    """The one sequence that a name stands for, by the rules that pair tips."""
    for key, name_key in _RULES if isinstance(reference, str) else ():
        rows = [row for row, name in enumerate(names) if name_key(name) == key(str(reference))]
        if len(rows) == 1:
            return rows[0]
    raise InputError(f"the reference {reference!r} is not one of the sequences ({listed(names)})")
