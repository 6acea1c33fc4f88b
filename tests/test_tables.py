"""Every way to hold the same counts gives the same fit, and every bad value is named."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import ratescape as rs
from polars.testing import assert_frame_equal
from ratescape.io import count_table

TABLE = rs.simulate_counts(900, rs.MovingSquares(3), mu=1, rng=1).drop("rate")
COUNTS = TABLE["count"].to_numpy()
GENOME = TABLE.with_columns(
    chrom=pl.Series(np.repeat(["chr1", "chr2", "chr10"], 300)), position=pl.row_index() % 300 + 1
)


def same(first, second, **options):
    tables = (rs.fit(table, lags=4, **options).table() for table in (first, second))
    assert_frame_equal(*tables, rel_tol=1e-9)


@pytest.mark.parametrize(
    "form",
    [
        *(
            COUNTS.astype(kind)
            for kind in ("i1", "u1", "i2", "u2", "i4", "u4", "u8", "f4", "f8", "O")
        ),
        COUNTS.tolist(),
        np.repeat(COUNTS, 2)[::2],
        TABLE["count"].alias("anything"),
        TABLE.lazy(),
        TABLE.cast(pl.Float64),
        TABLE.cast(pl.String),
        TABLE.cast(pl.UInt16),
        TABLE.cast(pl.Decimal(10, 2)),
        TABLE.to_pandas(),
        pd.Series(COUNTS),
        TABLE.reverse().to_pandas().set_index("position").assign(notes=[1, "a", None] * 300),
        TABLE.reverse().to_pandas().set_index("position")["count"],
        pa.table(TABLE),
        TABLE.to_dict(),
        TABLE.to_numpy(structured=True),
        pl.concat(TABLE.iter_slices(7), rechunk=False),
        TABLE.rename({"count": " Counts", "position": "POS"}),
        TABLE.with_columns(pl.col("position") + 10**10),
        TABLE.with_columns(exposure=1),
        TABLE.sample(fraction=1, shuffle=True, seed=1),
        TABLE.reverse().lazy(),
        TABLE.select("count", start=pl.col("position") - 1, end="position"),
    ],
    ids=lambda form: type(form).__name__,
)
def test_forms_of_one_table(form):
    same(form, TABLE)


def test_columns_called_otherwise():
    table = GENOME.with_columns(exposure=pl.col("position") % 2 + 1)
    names = {"count": "n", "position": "at", "chrom": "gene", "exposure": "depth"}
    assert (
        rs.fit(table.rename(names), lags=2, **names).table().equals(rs.fit(table, lags=2).table())
    )


def test_nulls_holes_and_no_exposure_are_alike():
    gone = (np.random.default_rng(1).random(900) < 0.2) | (np.arange(900) // 50 == 7)
    holes = TABLE.filter(~gone)
    same(TABLE.with_columns(count=pl.when(pl.Series(~gone)).then("count")), holes)
    same(np.where(gone, np.nan, COUNTS), holes)
    same(np.ma.masked_array(COUNTS, gone), holes)
    same(TABLE.with_columns(exposure=pl.Series(~gone)), holes)
    assert rs.fit(holes).sites == (~gone).sum()


def test_no_pair_joins_two_chromosomes():
    apart = TABLE.with_columns(pl.col("position") + pl.row_index() // 300 * 30)
    same(GENOME, apart, site_class="codon")
    same(GENOME.drop("position"), apart, site_class="codon")
    same(GENOME.with_columns(TABLE["position"]), apart)
    same(GENOME.cast({"chrom": pl.Categorical}).sample(fraction=1, shuffle=True, seed=2), apart)
    assert rs.fit(GENOME, lags=2).pairs.tolist() == [897, 894]


def test_runs_stand_for_each_of_their_sites():
    kept = GENOME.filter(pl.col("position") % 40 > 2).with_columns(
        exposure=pl.col("position") // 100 + 1
    )
    key = pl.struct("chrom", "count", "exposure", pl.col("position") - pl.row_index()).rle_id()
    runs = kept.group_by(key.alias("run"), maintain_order=True).agg(
        pl.first("chrom", "count", "exposure"), start=pl.min("position") - 1, end=pl.max("position")
    )
    assert len(runs) < len(kept)
    same(runs, kept)
    same(runs.reverse(), kept)


@pytest.mark.parametrize("labels", [[1, 2, 3], [-5, 40, 900], ["a", "b", "c"], [0.5, 1.5, 2.5]])
def test_a_column_of_classes(labels):
    expected = rs.fit(TABLE, lags=4, site_class="codon").table()
    column = pl.Series(labels * 300)
    for kind in [column, *([column.cast(pl.Categorical)] if column.dtype == pl.String else [])]:
        found = rs.fit(TABLE.with_columns(kind=kind), lags=4, site_class="kind").table()
        assert found.drop("parameter").equals(expected.drop("parameter"))
        assert found["parameter"][-3:].to_list() == [f"mu_{label}" for label in labels]


@pytest.mark.parametrize("late", ["z", 7])
def test_a_class_that_first_appears_late(late):
    counts = rs.simulate_counts(40_000, rs.Independent(1), mu=1, rng=1)
    early = "a" if late == "z" else 6
    fit = rs.fit(
        counts.with_columns(kind=pl.Series([early] * 39_000 + [late] * 1000)),
        lags=1,
        site_class="kind",
    )
    assert fit.table()["parameter"][-1] == f"mu_{late}"


@pytest.mark.parametrize("rows", [1, 3, 64])
@pytest.mark.parametrize("variance", ["adaptive", "truncated"])
def test_the_size_of_batches_changes_nothing(rows, variance, monkeypatch):
    table = GENOME.with_columns(count=pl.when(pl.col("position") % 17 > 3).then("count"))
    expected = rs.fit(table, lags=4, variance=variance).table()
    monkeypatch.setattr(count_table, "FRAME_ROWS", rows)
    for form in (table, table.drop("position"), table.lazy()):
        assert_frame_equal(rs.fit(form, lags=4, variance=variance).table(), expected, rel_tol=1e-9)


def test_float_classes_keep_apart_in_any_batch(monkeypatch):
    monkeypatch.setattr(count_table, "FRAME_ROWS", 600)
    table = TABLE.with_columns(kind=pl.Series([0.5, 1.5] * 300 + [0.0, 1.0] * 150))
    names = rs.fit(table, lags=1, site_class="kind").table()["parameter"]
    assert names[-4:].to_list() == ["mu_0", "mu_0.5", "mu_1", "mu_1.5"]


def spoiled(column, value, dtype=None, table=GENOME):
    values = (table[column] if column in table.columns else pl.ones(900, eager=True)).to_list()
    values = [str(each) for each in values] if isinstance(value, str) else values
    values[417] = value
    return table.with_columns(pl.Series(column, values, dtype, strict=False))


@pytest.mark.parametrize(
    ("column", "value", "dtype", "message"),
    [
        ("count", -1, pl.Int64, "found -1"),
        ("count", -1, pl.Int32, "found -1"),
        ("count", -1, pl.Int8, "found -1"),
        ("count", 1.5, pl.Float64, "whole number.*found 1.5"),
        ("count", np.inf, pl.Float64, "found inf"),
        ("count", "many", pl.String, "found 'many'"),
        ("count", "1,000", pl.String, "thousands or decimals"),
        ("count", 10**6 + 1, pl.Int64, "to 1,000,000"),
        ("count", 2**32, pl.Int64, "to 1,000,000"),
        ("count", 2**63, pl.UInt64, "to 1,000,000"),
        ("position", 0, pl.Int64, "from 1 to"),
        ("position", 2**62, pl.Int64, "from 1 to"),
        ("position", 2.5, pl.Float64, "found 2.5"),
        ("position", None, pl.Int64, "found no value"),
        ("position", 117, pl.Int64, "position 117 of 'chr2' is repeated from row 416"),
        ("position", 3, pl.Int64, "position 3 of 'chr2' is repeated from row 302"),
        ("chrom", None, pl.String, "found no value"),
        ("exposure", -0.5, pl.Float64, "found -0.5"),
        ("exposure", np.inf, pl.Float64, "found inf"),
        ("exposure", None, pl.Float64, "found no value"),
    ],
)
def test_names_the_column_and_row(column, value, dtype, message):
    with pytest.raises(rs.InputError, match=f"row 417 .*column '{column}'.*{message}"):
        rs.fit(spoiled(column, value, dtype))


def test_a_repeated_position_is_refused_even_without_a_count():
    with pytest.raises(rs.InputError, match=r"row 417 .* repeated"):
        rs.fit(spoiled("count", None, table=spoiled("position", 117)))


def test_a_bad_count_is_named_by_its_row_before_sorting():
    with pytest.raises(rs.InputError, match="row 482 "):
        rs.fit(spoiled("count", -1).reverse())


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE.drop("count"), {}, "no column 'count'; its columns are 'position'"),
        (TABLE.rename({"position": "start"}), {}, "only one of the columns"),
        (TABLE.select("count", start="position", end="position"), {}, "an end after the start"),
        (TABLE.select("count", start="position", end=pl.col("position") + 2), {}, "repeated"),
        (TABLE.cast({"count": pl.Date}), {}, "type is Date"),
        (TABLE, {"site_class": "position"}, "more than 256 site classes"),
        (TABLE.with_columns(pl.col("position").cast(pl.Float32) * 10**6), {}, "row 16 .*Float32"),
        (np.ones((5, 2)), {}, r"1-D array.*\(5, 2\)"),
        (7, {}, "not int"),
    ],
)
def test_refuses_a_table_of_the_wrong_shape(table, options, message):
    with pytest.raises(rs.InputError, match=message):
        rs.fit(table, **options)


def test_an_array_of_classes_is_refused_by_name():
    with pytest.raises(rs.InputError, match="site_class"):
        rs.fit([0, 1, 2, 0], site_class=np.array([1, 2, 1, 2]))
