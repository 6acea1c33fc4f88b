import numpy as np
import polars as pl
import pytest
import ratescape as rs
from reference.pruning import fewest_changes
from trees import PAPER_TREE, random_tree


@pytest.mark.parametrize(("letters", "states"), [("AACCGTRYBN-acu", 4), ("AAWWYLBZJX-*", 20)])
@pytest.mark.parametrize(
    "tree", ["(a,b,c,d,e,f,g);", "((a,b,c,d),((e),f),g);", "(((a,b),(c,d)),((e,f),g));"]
)
def test_counts_equal_sankoffs(tree, letters, states):
    tree, rng = rs.read_tree(tree), np.random.default_rng(0)
    sequences = {name: "".join(rng.choice(list(letters), 300)) for name in tree.names}
    columns = [{name: text[site] for name, text in sequences.items()} for site in range(300)]
    found = rs.count_substitutions(sequences, tree)["count"].fill_null(0)
    assert found.to_list() == [fewest_changes(column, tree, states) for column in columns]


def test_exposure_is_the_length_of_the_tree_of_those_present():
    tree = random_tree(9, 1)
    present = np.random.default_rng(0).random((9, 400)) < 0.4
    letters = np.where(present, ord("A"), ord("-"))
    table = rs.count_substitutions(
        rs.Alignment(names=tree.names, letters=letters, alphabet="dna"), tree
    )
    names = np.array(tree.names)
    expected = [
        tree.pruned(names[column]).length if column.sum() > 1 else 0 for column in present.T
    ]
    np.testing.assert_allclose(table["exposure"], np.array(expected) / tree.length, atol=1e-12)
    assert table["count"].is_null().to_list() == (present.sum(0) < 2).tolist()


@pytest.mark.parametrize("position", [1, 2, 3])
def test_nd5_counts_equal_those_of_dnapars(position, external, nd5):
    sites = rs.read_alignment(external("data/primates/primate_nd5.fasta")).codon_position(position)
    found = rs.count_substitutions(sites, PAPER_TREE)
    assert found.drop("exposure").equals(pl.read_csv(nd5(position), separator="\t"))
    assert (found["exposure"] == 1).all()


def test_neither_threads_nor_kernels_change_the_counts(monkeypatch):
    alignment = rs.simulate_alignment(PAPER_TREE, 40_000, model="JC", rng=1)
    first = rs.count_substitutions(alignment, PAPER_TREE, threads=1)
    for kernel in rs._core.kernels():
        monkeypatch.setenv("RATESCAPE_KERNEL", kernel)
        assert rs.count_substitutions(alignment, PAPER_TREE, threads=3).equals(first)


SEQUENCES = {"Homo sapiens": "AT-CGatTA", "b": "ATTCAATTC", "c": "GTTCAATtC"}


def counts(**options):
    return dict(
        rs.count_substitutions(SEQUENCES, "(Homo_sapiens,b,c);", **options).drop("exposure").rows()
    )


def test_a_reference_numbers_the_sites():
    found = counts(reference="Homo_sapiens", first_position=101)
    assert found == dict(zip(range(101, 109), [1, 0, 0, 1, 0, 0, 0, 1], strict=True))


@pytest.mark.parametrize(
    ("options", "masked"),
    [
        ({"mask": "lowercase"}, [6, 7, 8]),
        ({"mask": "lowercase", "reference": "c"}, [8]),
        ({"mask": "CpG"}, [4, 5]),
        ({"mask": pl.DataFrame({"start": [7, 0, 1], "end": [8, 3, 2]})}, [1, 2, 3, 8]),
        ({"mask": ["cpg", {"chrom": ["x"], "start": [8], "end": [99]}]}, [4, 5, 9]),
    ],
)
def test_masks(options, masked):
    assert [position for position, count in counts(**options).items() if count is None] == masked


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mask": "repeats"}, "mask must be 'lowercase', 'cpg' or regions"),
        ({"mask": {"start": [0], "end": [9]}}, "every site"),
        ({"mask": {"chrom": ["x", "y"], "start": [0, 0], "end": [1, 1]}}, "several chromosomes"),
        ({"reference": "Pan"}, "'Pan' is not one of the sequences"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(rs.InputError, match=message):
        counts(**options)


@pytest.mark.parametrize(("other", "masked"), [("ACTGA", []), ("ATCGA", [3]), ("AC-GA", [2, 3])])
def test_a_cpg_is_two_neighbours_in_one_sequence(other, masked):
    table = rs.count_substitutions({"a": "AT-AA", "b": other}, "(a,b);", mask="cpg", reference="a")
    assert table.filter(pl.col("count").is_null())["position"].to_list() == masked


@pytest.mark.parametrize("star", [False, True])
def test_counts_beyond_what_a_byte_holds(star):
    tree = random_tree(900, 1)
    tree = rs.read_tree(f"({','.join(tree.names)});") if star else tree
    rng = np.random.default_rng(0)
    sequences = {name: "".join(rng.choice(list("AAACGT-"), 3)) for name in tree.names}
    columns = [{name: text[site] for name, text in sequences.items()} for site in range(3)]
    expected = [fewest_changes(column, tree, 4) for column in columns]
    assert rs.count_substitutions(sequences, tree)["count"].to_list() == expected
    assert min(expected) > 255
