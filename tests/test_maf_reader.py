import gzip
import itertools
import pickle
import random
import re
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pytest
from Bio import AlignIO, bgzf
from mafs import write_maf
from ratescape import InputError
from ratescape.io.maf import Maf
from ratescape.progress import Progress

PLAIN = """##maf version=1
a score=1
s hg18.chr6 10 4 + 100 AC--gT
s mm9.chr2 0 5 - 50 ATTT-T

a score=2
s hg18.chr6 20 2 + 100 GG
s rn4.chr1 0 2 + 50 GA
"""
PLAIN_ROWS = ["ACgTGG", "AT-T--", "----GA"]
COMPLEMENTS = str.maketrans("ACGTURYKMBDHVacgturykmbdhv", "TGCAAYRMKVHDBtgcaayrmkvhdb")


@pytest.fixture
def opened(tmp_path):
    def open_text(text, **options):
        (tmp_path / "x.maf").write_bytes(text if isinstance(text, bytes) else text.encode())
        return Maf.open(tmp_path / "x.maf", **options)

    return open_text


def block(*rows):
    """Each row is a src and its text, then perhaps its start and strand."""

    def line(src, text, start=0, strand="+"):
        return f"s {src} {start} {len(text) - text.count('-')} {strand} 1000 {text}\n"

    return "a\n" + "".join(line(*row) for row in rows) + "\n"


def listed(batches):
    return [
        (chrom, position, column.tobytes().decode())
        for chrom, positions, letters in batches
        for position, column in zip(positions.tolist(), letters.T, strict=True)
    ]


def rows(maf):
    letters = np.hstack([batch.letters for batch in maf.columns(1000)])
    return [row.tobytes().decode() for row in letters]


def positions(maf):
    return [position for _, position, _ in listed(maf.columns(1000))]


def noted(maf, words):
    return any(words in note for note in maf.notes)


def expected(blocks, species):
    """The rules, one letter at a time: the columns by place, and how many blocks cover each."""
    copies, depth = defaultdict(lambda: defaultdict(list)), Counter()
    for lines in blocks:
        own = [line for line in lines if line[0].startswith(species[0] + ".")]
        if not own:
            continue
        src, reference, start, strand = own[0]
        columns = [index for index, letter in enumerate(reference) if letter != "-"]
        for offset, column in enumerate(columns, start):
            place = src.partition(".")[2], 1000 - offset if strand == "-" else offset + 1
            depth[place] += 1
            for other, text, *_ in [own[0], *(line for line in lines if line not in own)]:
                letter = text[column].translate(COMPLEMENTS if strand == "-" else {})
                copies[place][other.partition(".")[0]] += letter.strip("-")

    def agreed(letters):
        letter = "N" if len({each.upper() for each in letters}) > 1 else "".join(letters)[:1]
        return letter.lower() if any(map(str.islower, letters)) else letter or "-"

    return {at: "".join(agreed(copies[at][name]) for name in species) for at in depth}, depth


def test_columns_are_numbered_by_the_reference(opened):
    maf = opened(PLAIN)
    assert (maf.species, maf.found, maf.reference) == (("hg18", "mm9", "rn4"),) * 2 + (0,)
    assert (maf.chroms, maf.last, maf.sites) == (("chr6",), ("chr6", 22), 6)
    assert (positions(maf), rows(maf)) == ([11, 12, 13, 14, 21, 22], PLAIN_ROWS)
    assert maf.notes == ("Left out 2 columns where hg18 has a gap.",)
    [(_, places, letters)] = maf.columns(1000)
    assert (places.dtype, letters.dtype, letters.flags.c_contiguous) == (np.int64, np.uint8, True)
    assert rows(pickle.loads(pickle.dumps(maf))) == PLAIN_ROWS


@pytest.mark.parametrize(
    "text",
    [
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace(" ", "\t"),
        PLAIN.replace(" ", "   ").replace("\n", " \n "),
        "\ufeff" + PLAIN,
        "\ufeff" + PLAIN.partition("\n")[2],
        "track name=x\n" + PLAIN.replace("s mm9", "# remark\ns mm9") + "##eof maf\n",
        PLAIN.replace("\n\n", "\n"),
        PLAIN.rstrip(),
        PLAIN.replace("-T\n", "-T\nq mm9.chr2 9999-9\ni mm9.chr2 N 0 C 0\ne x.y 0 1 + 9 I\n"),
        gzip.compress(PLAIN.encode()),
        gzip.compress(PLAIN[:50].encode()) + gzip.compress(PLAIN[50:].encode()),
    ],
    ids=range(11),
)
def test_the_layout_does_not_matter(opened, text):
    assert rows(opened(text)) == PLAIN_ROWS


@pytest.mark.parametrize(
    ("src", "given", "species", "chrom"),
    [
        ("hg38.GL000009.2", None, "hg38", "GL000009.2"),
        ("GCF_000001405.39.chr1", None, "GCF_000001405.39", "chr1"),
        ("GCF_000001405.39.NC_000001.11", None, "GCF_000001405.39", "NC_000001.11"),
        ("Homo.sapiens.chr1", None, "Homo.sapiens", "chr1"),
        ("homo_sapiens.1", None, "homo_sapiens", "1"),
        ("baboon", None, "baboon", "baboon"),
        ("Homo.sapiens.X", ["Homo", "Homo.sapiens"], "Homo.sapiens", "X"),
        ("hg38.1.2", ["hg3", "hg38"], "hg38", "1.2"),
        ("hg38.chr1", ["hg38.chr1"], "hg38.chr1", "hg38.chr1"),
    ],
)
def test_names_with_dots(opened, src, given, species, chrom):
    maf = opened(block((src, "A"), ("other.1", "C")), species=given and ["other", *given])
    assert (maf.species[maf.reference], maf.chroms) == (species, (chrom,))
    assert rows(maf)[maf.reference] == "A"


def test_a_named_reference_decides_its_own_split(opened):
    maf = opened(block(("b.1", "C"), ("Homo.sapiens.X", "A")), reference="Homo.sapiens")
    assert (maf.species, maf.chroms, rows(maf)) == (("Homo.sapiens", "b"), ("X",), ["A", "C"])


def test_the_minus_strand_is_turned_round(opened):
    maf = opened(block(("a.1", "AAcg-TTTTT", 5, "-"), ("b.1", "RyKmABd?-U")))
    assert (positions(maf), rows(maf)) == (list(range(987, 996)), ["AAAAAcgTT", "A-?hVkMrY"])
    assert noted(maf, "Reverse-complemented 1 block")


def test_an_unknown_strand_is_plus(opened):
    maf = opened(block(("a.1", "AC", 5, "?"), ("b.1", "GT", 0, "?")))
    assert (positions(maf), rows(maf)) == ([6, 7], ["AC", "GT"])
    assert noted(maf, "as + in 1 block")


def test_the_reference_may_be_anywhere_or_nowhere(opened):
    text = block(("a.1", "AC"), ("b.1", "GT")) + block(("b.1", "GG"))
    text += block(("b.1", "T"), ("a.1", "C", 7), ("a.2", "G")) + block(("a.1", "-"), ("b.1", "T"))
    maf = opened(text)
    assert (maf.chroms, positions(maf), rows(maf)) == (("1",), [1, 2, 8], ["ACC", "GTT"])
    assert noted(maf, "2 blocks with no letter of a")
    assert noted(maf, "1 row of a after its first")


def test_copies_of_a_species_keep_what_they_agree_on(opened):
    maf = opened(block(("a.1", "AAAAAA"), ("b.1", "ACg-t-"), ("b.2", "ATGCA-")))
    assert rows(maf)[1] == "ANgCn-"
    assert noted(maf, "Merged 1 row")


def test_overlapping_blocks_are_merged_in_any_order(opened):
    blocks = [
        block(("a.1", "ACGT", 0), ("b.1", "ACGT")),
        block(("a.1", "GTAA", 2), ("b.1", "GAC-")),
        block(("a.1", "T", 3), ("c.1", "C")),
    ]
    for order in itertools.permutations(blocks):
        maf = opened("".join(order))
        assert (maf.sites, rows(maf)) == (6, ["ACGTAA", "ACGNC-", "---C--"])
        assert noted(maf, "overlap at 2 positions")


def test_the_given_species_are_the_rows(opened):
    maf = opened(PLAIN, species=["rn4", "dog", "hg18"])
    assert (maf.reference, maf.found) == (2, ("rn4", "hg18"))
    assert rows(maf) == ["----GA", "------", "ACgTGG"]
    assert noted(maf, "1 row of species that are not in the tree: mm9.")
    assert noted(maf, "which take no part: dog.")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"species": ["mm9", "rn4"]},
            "reference, hg18, is not in .* has .*hg18.* has 'mm9', 'rn4'",
        ),
        ({"species": ["mm9", "rn4"], "reference": "hg18"}, "reference, hg18, is not in the tree"),
        (
            {"species": ["hg18", "dog"]},
            "fewer than two .* 'hg18', 'mm9', 'rn4'; the tree has 'hg18', 'dog'",
        ),
        ({"species": ["hg18", "hg18"]}, "named once, unlike 'hg18'"),
        (
            {"reference": "dog"},
            "no block has a letter of the reference, dog.* 'hg18', 'mm9', 'rn4'",
        ),
    ],
)
def test_names_that_do_not_match(opened, options, message):
    with pytest.raises(InputError, match=message):
        opened(PLAIN, **options)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("ATTT-T", "ATTTT", "line 4: the row has 5 columns, but the reference's on line 3 has 6"),
        ("10 4", "10 5", "line 3: size is 5, but the row has 4 letters"),
        ("10 4", "1e1 4", "line 3: start is '1e1'"),
        ("0 5", "0 -5", "line 4: size is '-5'"),
        ("- 50", "- " + "9" * 30, "line 4: srcSize is '999"),
        ("5 -", "5 x", "line 4: strand is 'x'"),
        ("20 2", "99 2", "line 7: start 99 and size 2 reach past srcSize 100"),
        ("100 GG", "101 GG", "line 7: srcSize is 101, but an earlier block gave 100"),
        ("GA", "GE", "line 8: column 2 of the row is 'E'"),
        (" GA\n", "", "line 8: the line has no text"),
        ("a score=2\n", "", "line 6: this 's' line is in no block"),
        (PLAIN, ">human\nACGT\n", "line 1: '>human' is not a line of a MAF"),
        (PLAIN, "##maf version=1\n", "found no alignment blocks"),
        (PLAIN, "", "found no alignment blocks"),
    ],
)
def test_faults_are_named(opened, old, new, message):
    with pytest.raises(InputError, match=r"x\.maf[,:] " + re.escape(message)):
        rows(opened(PLAIN.replace(old, new)))


def test_every_byte_is_judged_wherever_it_is_in_a_long_row(opened):
    allowed = b"ACGTURYSWKMBDHVNX?-"
    for byte in set(range(256)) - set(b"\n"):
        text = bytearray(b"A" * 42)
        text[1 + byte % 40] = byte
        maf = block(("a.1", "A" * 42)).rstrip().encode() + b"\ns b.1 0 42 + 99 " + text
        if byte in allowed + allowed.lower():
            assert rows(opened(maf))[1] == text.decode()
        else:
            with pytest.raises(InputError, match=f"line 3: column {2 + byte % 40} of"):
                rows(opened(maf))


def test_files_that_are_cut_short(opened, tmp_path):
    with pytest.raises(InputError, match=r"x\.maf: it has been cut short"):
        opened(gzip.compress(PLAIN.encode())[:-12])
    with bgzf.BgzfWriter(tmp_path / "whole") as file:
        file.write(PLAIN)
    whole = (tmp_path / "whole").read_bytes()
    assert rows(opened(whole)) == PLAIN_ROWS
    with pytest.raises(InputError, match=r"x\.maf: it has been cut short"):
        opened(whole[:-28])
    maf = opened(PLAIN)
    Path(maf.name).write_text(PLAIN.partition("\n\n")[0])
    with pytest.raises(InputError, match="changed since it was opened"):
        rows(maf)


def random_block(rng):
    width = rng.randint(1, 30)
    names = ["a", *rng.choices("abcde", [1, 5, 5, 5, 5], k=rng.randint(0, 5))]
    rng.shuffle(names)
    alphabet = rng.choice(["AAAAa-", "ACGTacgt--", "ACGTURYSWKMBDHVNXrykmbdhvn?---"])
    return [
        (
            f"{name}.chr{rng.choice([1, 2, 10])}",
            "".join(rng.choices(alphabet, k=width)),
            rng.randrange(960),
            rng.choice("+++-?"),
        )
        for name in names[rng.random() < 0.1 :]
    ]


def place_of(lines):
    return min(expected([lines], "a")[1], default=("", 0))


@pytest.mark.parametrize("seed", range(60))
def test_random_files_follow_the_rules(tmp_path, seed):
    rng = random.Random(seed)
    blocks = [random_block(rng) for _ in range(rng.choice([20, 100, 400]))]
    if seed % 2:
        blocks.sort(key=place_of)
    parts = rng.randint(1, 4)
    for part in range(parts):
        dealt = blocks[part * len(blocks) // parts : (part + 1) * len(blocks) // parts]
        text = "".join(block(*lines) for lines in (dealt if seed % 3 else blocks[part::parts]))
        encode = rng.choice([bytes, bytes, gzip.compress])
        (tmp_path / f"{rng.random()}.maf").write_bytes(encode(text.encode()))
    maf = Maf.open(tmp_path / "*.maf", species=list("abcd"), reference="a")

    columns, depth = expected(blocks, "abcd")
    order = sorted(columns, key=lambda place: (maf.chroms.index(place[0]), place[1]))
    stream = [(*place, columns[place]) for place in order]
    assert listed(maf.columns(size=rng.randint(1, 200))) == stream
    assert (maf.sites, maf.last) == (len(stream), order[-1])
    repeated = sum(count > 1 for count in depth.values())
    assert noted(maf, f"overlap at {repeated:,} position") == (repeated > 0)

    shares = pickle.loads(pickle.dumps(maf.shares(rng.randint(1, 300))))
    pieces = [listed(share.columns(1000)) for share in shares]
    assert list(itertools.chain(*pieces)) == stream
    for share, piece in zip(shares, pieces, strict=True):
        assert (share.sites, share.first, share.last) == (len(piece), piece[0][:2], piece[-1][:2])


@pytest.mark.parametrize(
    "name",
    ["maf/ENr334-100k", "maf/chr22_5way", "formats/mm8_chr7_tiny", "formats/ucsc_mm9_chr10"],
)
def test_real_files_agree_with_biopython(external, name):
    path = external(f"data/{name}.maf")
    maf = Maf.open(path)
    blocks = [
        [(row.id, str(row.seq), row.annotations["start"], "+") for row in alignment]
        for alignment in AlignIO.parse(path, "maf")
    ]
    columns, _ = expected(blocks, maf.species)
    assert listed(maf.columns(1000)) == [(*place, columns[place]) for place in sorted(columns)]


def test_only_plain_files_are_cut_into_shares(opened, tmp_path):
    write_maf(tmp_path / "long.maf", 200_000, 5, distinct=20)
    progress = Progress()
    plain = Maf.open(tmp_path / "long.maf", progress=progress)
    assert (plain.sites, progress.done) == (200_000, progress.total)
    assert [share.sites for share in plain.shares(20_100)][:-1] == pytest.approx([20_100] * 9, 0.02)
    zipped = opened(gzip.compress(Path(plain.name).read_bytes(), 1))
    assert len(zipped.shares(20_000)) == 1
    assert rows(zipped) == rows(plain)


@pytest.mark.parametrize("encode", [bytes, gzip.compress])
def test_a_long_shuffled_file(opened, tmp_path, encode):
    write_maf(tmp_path / "long.maf", 300_000, 3, widths=(10, 40), distinct=20)
    blocks = (tmp_path / "long.maf").read_bytes().split(b"\n\n")
    random.Random(1).shuffle(blocks)
    shuffled = opened(encode(b"\n\n".join(blocks)))
    assert rows(shuffled) == rows(Maf.open([tmp_path / "long.maf"]))
    assert noted(shuffled, "out of order")


def test_a_huge_block_is_cut_into_batches(opened):
    maf = opened("a\n" + "".join(f"s {name}.1 0 700000 + 700000 {'A' * 700000}\n" for name in "ab"))
    assert [len(batch.positions) for batch in maf.columns(size=300_000)] == [3e5, 3e5, 1e5]


def test_an_interruption_stops_the_survey(opened):
    class Interrupted(Progress):
        def advance(self, amount):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        opened(PLAIN, progress=Interrupted())
