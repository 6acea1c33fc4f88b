import io

import polars as pl
import pytest
import ratescape as rs
from mafs import write_maf
from ratescape.cli import main
from trees import PAPER_MODEL, PAPER_RATES, PAPER_TREE

RATES = ["--xi", "1.26", "--rho-max", "0.73", "--lags", "27", "--model", PAPER_MODEL, "--seed", "1"]


def table(text):
    return pl.read_csv(io.StringIO(text), separator="\t")


@pytest.fixture
def gene(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PAPER_TREE.write("t.nwk")
    assert (
        main(["simulate", "600", "--tree", "t.nwk", *RATES, "-o", "a.phy", "--rates", "r.csv"]) == 0
    )
    return rs.simulate_alignment(PAPER_TREE, 600, PAPER_RATES, model=PAPER_MODEL, rng=1)


def test_simulate_writes_the_alignment_and_its_rates(gene, capsys):
    assert rs.read_alignment("a.phy") == gene
    assert pl.read_csv("r.csv")["rate"].to_list() == gene.rates.tolist()
    assert main(["simulate", "600", "--tree", PAPER_TREE.newick(), *RATES]) == 0
    assert capsys.readouterr().out.split()[:2] == [">Chimpanzee", gene.sequence("Chimpanzee")]


def test_count(gene, capsys):
    assert (
        main(["count", "a.phy", "--tree", "t.nwk", "--mask", "cpg", "--first-position", "7"]) == 0
    )
    expected = rs.count_substitutions(gene, PAPER_TREE, mask="cpg", first_position=7)
    assert table(capsys.readouterr().out).equals(expected)


def test_tree(gene, capsys, tmp_path):
    fit = rs.fit_tree(gene, model="HKY")
    assert main(["tree", "a.phy", "--model", "HKY", "--newick", "n.nwk", "--plot", "p.svg"]) == 0
    out, err = capsys.readouterr()
    assert table(out).equals(fit.branches())
    assert fit.model in err
    assert (tmp_path / "p.svg").stat().st_size > 1000
    assert main(["tree", "a.phy", "--model", "HKY", "-o", "o.nwk"]) == 0
    assert rs.read_tree("o.nwk").newick() == rs.read_tree("n.nwk").newick() == fit.tree.newick()


def test_bootstrap(gene, capsys):
    options = ["--n-resamples", "20", "--clade", "Pan=Chimpanzee,Bonobo", "--clades", "c.csv"]
    assert main(["bootstrap", "t.nwk", "600", *RATES, *options]) == 0
    found = rs.bootstrap(PAPER_TREE, 600, PAPER_RATES, model=PAPER_MODEL, n_resamples=20, rng=1)
    assert table(capsys.readouterr().out).equals(found.branches())
    assert pl.read_csv("c.csv")["clade"][-1] == "Pan"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tree", "a.phy", "--tree", "t.nwk", "-o", "t.nwk"], "is an input"),
        (["tree", "t.nwk"], "expected an alignment"),
        (["count", "a.phy", "--tree", "(a,b,c);"], "'a'"),
        (["simulate", "9", "--tree", "t.nwk"], "either --mu"),
    ],
)
def test_bad_input_exits_with_2(gene, capsys, arguments, message):
    assert main(arguments) == 2
    assert message in capsys.readouterr().err


def test_fit_and_scan_take_an_alignment(gene, capsys):
    options = ["--tree", "t.nwk", "--lags", "3"]
    assert main(["fit", "a.phy", *options, "--model", "HKY"]) == 0
    assert table(capsys.readouterr().out).equals(
        rs.fit_alignment(gene, "t.nwk", lags=3, model="HKY").table()
    )
    assert main(["fit", "a.phy", *options, "--parsimony"]) == 0
    assert table(capsys.readouterr().out).equals(
        rs.fit(rs.count_substitutions(gene, "t.nwk"), lags=3).table()
    )
    assert main(["scan", "a.phy", *options, "--window", "300", "-o", "s.parquet"]) == 0
    assert pl.read_parquet("s.parquet").equals(rs.scan_alignment(gene, "t.nwk", lags=3, window=300))


def test_rates(gene, capsys, tmp_path):
    options = ["--tree", "t.nwk", "--reference", "Human", "--seed", "1"]
    assert main(["rates", "a.phy", *options, "--regions", "r.parquet", "--plot", "p.png"]) == 0
    assert table(capsys.readouterr().out).equals(rs.site_rates(gene, "t.nwk", reference="Human"))
    assert pl.read_parquet("r.parquet").equals(rs.rate_regions(gene, "t.nwk", rng=1))
    assert (tmp_path / "p.png").exists()
    assert (
        main(["count", "a.phy", "--tree", "t.nwk", "-o", "c.tsv"]) == main(["rates", "c.tsv"]) == 0
    )
    assert table(capsys.readouterr().out).equals(rs.site_rates("c.tsv"))


def test_a_maf_is_streamed_to_the_output(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    tree = f"({','.join(write_maf('a.maf', 3000, 4))});"
    write_maf("b.maf", 1000, 4, chrom="chr2")
    assert main(["count", "a.maf", "b.maf", "--tree", tree]) == 0
    assert table(capsys.readouterr().out).equals(rs.count_substitutions("*.maf", tree).collect())
    assert main(["rates", "*.maf", "--tree", tree, "-o", "r.parquet"]) == 0
    assert (
        main(
            [
                "rates",
                "*.maf",
                "--tree",
                tree,
                "--track",
                "r.bedGraph",
                "-o",
                "e.parquet",
                "--plot",
                "p.svg",
            ]
        )
        == 0
    )
    rates = pl.read_parquet("r.parquet")
    assert rates.height == 4000
    assert len((tmp_path / "r.bedGraph").read_text().splitlines()) >= rates["rate"].count()


@pytest.mark.parametrize("command", ["fit", "rates"])
def test_many_genes_carry_on_past_a_bad_one(gene, capsys, tmp_path, command):
    (tmp_path / "trees").mkdir()
    fewer = {name: gene.sequence(name) for name in gene.names[:6]}
    gene.write("g1.fasta")
    rs.read_alignment(fewer).write("g2.fasta")
    gene.write("g3.fasta")
    (tmp_path / "g4.fasta").write_text(">a\nACGT\n>b\nAC\n")
    PAPER_TREE.write("trees/g1.fasta.treefile")
    PAPER_TREE.pruned(fewer).write("trees/g2.nwk")
    assert main([command, "g*.fasta", "--tree", "trees", "--model", "K80"]) == 1
    out, err = capsys.readouterr()
    found = table(out)
    assert (found.columns[0], found.columns[-1]) == ("source", "status")
    statuses = dict(found.select("source", "status").rows())
    assert [statuses["g1.fasta"], statuses["g2.fasta"]] == ["ok", "ok"]
    assert "no tree with the stem 'g3'" in statuses["g3.fasta"]
    assert "g4.fasta" in err
    assert main([command, "g1.fasta", "g2.fasta", "--tree", "t.nwk", "--model", "K80"]) == 0
    assert table(capsys.readouterr().out).equals(found.filter(status="ok"))


def test_parsimony_takes_the_words_for_classes_and_no_unused_model(gene, run):
    line = ["fit", "a.phy", "--tree", "t.nwk", "--parsimony", "--lags", 2]
    assert run(*line, "--site-class", "none")[:2] == run(*line)[:2]
    assert "mu_3" in run(*line, "--site-class", "Codon")[1]
    status, _, error = run(*line, "--model", "HKY")
    assert (status, "takes no --model" in error) == (2, True)
