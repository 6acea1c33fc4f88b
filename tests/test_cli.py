import io
import sys

import polars as pl
import pytest
import ratescape as rs


def read(text):
    return pl.read_csv(io.StringIO(text), separator="\t")


def test_fit_writes_tsv_in_a_pipe(run, nd5):
    status, out, err = run("fit", nd5(2), "--lags", 27)
    assert status == 0
    assert read(out).equals(rs.fit(nd5(2), lags=27).table())
    assert "604 sites" in err


def test_fit_is_readable_at_a_terminal(run, nd5, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert run("fit", nd5(3), "--lags", 2) == (0, f"{rs.fit(nd5(3), lags=2)}\n", "")


def test_fit_forwards_its_options(run, nd5):
    options = {
        "correlation": "linear",
        "site_class": "codon",
        "variance": "truncated",
        "confidence_level": 0.8,
        "lags": 4,
    }
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    assert read(run("fit", nd5(1), *flags)[1]).equals(rs.fit(nd5(1), **options).table())


@pytest.mark.parametrize("suffix", ["tsv", "csv", "tsv.gz", "parquet", "arrow"])
def test_simulate_then_fit(run, tmp_path, suffix):
    path = tmp_path / f"counts.{suffix}"
    flags = ["--mu", 0.5, "--xi", 1.2, "--rho-max", 0.7, "--lags", 5, "--seed", 3]
    assert run("simulate", "--sites", 2000, *flags, "-o", path) == (0, "", "")
    table = rs.simulate_counts(2000, rs.MovingSum(1.2, 0.7, 5), mu=0.5, rng=3)
    assert read(run("fit", path)[1]).equals(rs.fit(table).table())
    assert list(tmp_path.iterdir()) == [path]


def test_simulate_reports_a_fresh_seed(run):
    _, out, err = run("simulate", 20, "--mu", 1, "--lags", 2)
    assert run("simulate", 20, "--mu", 1, "--lags", 2, "--seed", err.split()[-1])[1] == out


def test_plot_and_json(run, tmp_path, nd5):
    assert run(
        "fit", nd5(2), "--lags", 27, "--plot", tmp_path / "rho.svg", "-o", tmp_path / "fit.json"
    )[:2] == (0, "")
    assert "<svg" in (tmp_path / "rho.svg").read_text()
    assert pl.read_json(tmp_path / "fit.json").shape == (29, 5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit absent.tsv", "no such file"),
        ("fit bad.tsv", "bad.tsv, line 3, column 'count'"),
        ("fit bad.tsv --lags many", "lags"),
        ("fit bad.tsv --correlation wavy", "wavy"),
        ("fit bad.tsv -o bad.tsv", "is an input"),
        ("fit bad.tsv -o out.xyz", "format of out.xyz"),
        ("fit bad.tsv -o nowhere/out.tsv", "no folder"),
        ("simulate 10 --mu 1 --rho 0.5", "autoregressive takes --xi --rho"),
        ("simulate 10 --mu 1 --xi 1 --process moving-sum", "moving-sum takes"),
        ("frobnicate", "frobnicate"),
    ],
)
def test_bad_input_exits_with_2_and_one_message(run, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bad.tsv").write_text("count\n1\n-1\n")
    status, out, err = run(*arguments.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_a_track_without_chromosomes_is_refused_before_the_rates(run, nd5, tmp_path):
    status, table, error = run("rates", nd5(2), "--track", tmp_path / "a.bedGraph")
    assert (status, table, "chromosome names" in error) == (2, "", True)
