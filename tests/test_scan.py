import numpy as np
import polars as pl
import pytest
import ratescape as rs
from genomes import assert_is_fit, genome, within
from polars.testing import assert_frame_equal
from ratescape.io import count_table
from ratescape.scanning import scanner
from ratescape.scanning.rows import Fits
from scipy import stats

GENOME = genome()
REGIONS = pl.DataFrame(
    [
        ("chr2", 100, 900, "nested in the next", "+"),
        ("chr2", 0, 2000, "a whole chromosome", "-"),
        ("chrUn", 0, 500, "absent chromosome", "+"),
        ("chr1", 700, 1300, "in the gap", "+"),
        ("chr1", 1900, 9000, "past the end", "."),
        ("chr10", 5000, 6000, "beyond the end", "+"),
        ("chr2", 100, 900, "repeated", "+"),
        ("chr1", 50, 50, "empty", "+"),
        ("chr1", 10, 14, "short", "+"),
    ],
    ["chrom", "start", "end", "name", "strand"],
    orient="row",
)
SCANS = [
    {"window": 500},
    {"window": 400, "step": 150},
    {"window": 100, "step": 330},
    {"regions": REGIONS},
    {"by": "gene"},
    {"by": ["kind", "chrom"]},
]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"lags": 0},
        {"lags": 12},
        {"site_class": "codon"},
        {"site_class": "kind", "exposure": "depth"},
        {"variance": "truncated", "lags": 9},
        {"correlation": "exponential"},
        {"correlation": "linear"},
    ],
    ids=str,
)
@pytest.mark.parametrize("mu", [0.1, 1, 200])
def test_each_window_is_its_own_fit(mu, options):
    table = genome(mu=mu)
    for row in rs.scan(table, window=400, step=300, log_likelihood=True, **options).rows(
        named=True
    ):
        assert_is_fit(row, within(table, row), **options)


def test_a_long_window_is_its_own_fit(monkeypatch):
    monkeypatch.setattr(scanner, "_LONG", 1000)
    for missing in (0, 0.1):
        table = genome(1_500_000, chroms=["1"], missing=missing)
        [row] = rs.scan(table.lazy(), by="chrom", log_likelihood=True).rows(named=True)
        assert_is_fit(row, table)


@pytest.mark.parametrize(
    ("window", "step"), [(500, 500), (400, 150), (100, 330), (7, 1), (9000, 50)]
)
def test_windows_start_at_multiples_and_hold_sites(window, step):
    expected = []
    for (chrom,), rows in GENOME.group_by("chrom", maintain_order=True):
        positions, length = rows.drop_nulls()["position"].to_numpy(), rows["position"].max()
        for start in range(0, length, step):
            if sites := int(((positions > start) & (positions <= start + window)).sum()):
                expected.append((chrom, start, min(start + window, length), sites))
    found = rs.scan(GENOME, window=window, step=step, lags=1)
    assert found.select("chrom", "start", "end", "sites").rows() == expected


def test_columns():
    assert rs.scan(GENOME, window=500, lags=2).columns == [
        *("chrom", "start", "end", "sites", "exposure", "mu", "mu_se"),
        *("relative_rate", "relative_rate_lower", "relative_rate_upper", "xi", "xi_se"),
        *("rho_1", "rho_1_se", "rho_2", "rho_2_se", "autocorrelation"),
        *("p_correlation", "q_correlation", "status"),
    ]


def test_relative_rates_and_q_values():
    found, sites = rs.scan(GENOME, regions=REGIONS, exposure="depth"), GENOME.drop_nulls()
    overall, first = sites["count"].sum() / sites["depth"].sum(), found.row(0, named=True)
    _, mu, _, lower, upper = rs.fit(within(GENOME, first), lags=5, exposure="depth").table().row(0)
    relative = [first[f"relative_rate{end}"] * overall for end in ("", "_lower", "_upper")]
    assert relative == pytest.approx([mu, lower, upper], rel=1e-5)
    assert first["exposure"] == pytest.approx(within(sites, first)["depth"].mean())
    p, q = found["p_correlation"], found["q_correlation"]
    assert q.is_null().equals(p.is_null())
    np.testing.assert_allclose(q.drop_nulls(), stats.false_discovery_control(p.drop_nulls()))


def test_the_whole_input_has_relative_rate_one_with_codons_and_exposure():
    exposure = np.tile([1.0, 1, 10], 1000)
    counts = np.random.default_rng(1).poisson(exposure * np.tile([1, 1, 5], 1000))
    found = rs.scan({"count": counts, "exposure": exposure}, window=3000, site_class="codon")
    assert found["relative_rate"].item() == pytest.approx(1, abs=0.005)


def test_every_region_gets_a_row_in_order():
    found = rs.scan(GENOME, regions=REGIONS, log_likelihood=True)
    assert found[REGIONS.columns].equals(REGIONS)
    assert found["status"][2:].to_list().count("no_sites") == 4
    for row in found.rows(named=True):
        assert_is_fit(row, within(GENOME, row))


def test_regions_have_their_own_codon_frames():
    means = np.r_[[1] * 7, np.tile([1, 0.3, 4], 400), [1] * 4, np.tile([4, 0.3, 1], 400)]
    regions = {"start": [7, 1211], "end": [1207, 2411], "strand": ["+", "-"]}
    found = rs.scan(np.random.default_rng(1).poisson(means), regions=regions, site_class="codon")
    np.testing.assert_allclose(found["mu_1", "mu_2", "mu_3"], [[1, 0.3, 4]] * 2, rtol=0.2)


def test_sars2_genes(external):
    path = external("data/counts/sars2_genome_nt_counts.tsv")
    genes = {"chrom": "NC_045512.2", "start": [21562, 28273], "end": [25384, 29533]}
    found = rs.scan(path, regions=genes, site_class="codon", log_likelihood=True).drop("chrom")
    counts = pl.read_csv(path, separator="\t")
    for row in found.rows(named=True):
        gene = within(counts, row).with_columns(pl.col("position") - row["start"])
        assert_is_fit(row, gene, site_class="codon")
        assert row["mu_3"] > max(row["mu_1"], row["mu_2"])


@pytest.mark.parametrize("by", [["gene"], ["kind", "chrom"]])
@pytest.mark.parametrize("drop", [[], ["position"]])
def test_each_group_is_its_own_fit(by, drop):
    table = GENOME.drop(drop).with_columns(
        pl.col("gene").replace(2, None), count=pl.when(pl.col("gene") != 13).then("count")
    )
    found = rs.scan(table, by=by, log_likelihood=True)
    groups = table.partition_by(by, as_dict=True)
    assert found.select(by).rows() == list(groups)
    for row, sites in zip(found.rows(named=True), groups.values(), strict=True):
        assert_is_fit(row, sites)


def test_statuses():
    random = np.random.default_rng(1)
    windows = {
        "no_substitutions": [0] * 2000,
        "no_overdispersion": [1, 2, 1, 1] * 500,
        "too_few_sites": [3, 1] + [None] * 1998,
        "no_pairs": [
            value for count in random.geometric(0.3, 200) for value in [count] + [None] * 9
        ],
        "boundary": [0, 9] * 1000,
        "ok": rs.simulate_counts(2000, rs.Autoregressive(1, 0.7), mu=3, rng=1)["count"],
    }
    counts = pl.Series([count for window in windows.values() for count in window], dtype=pl.Int64)
    found = rs.scan(counts, window=2000, lags=2)
    assert found["status"].to_list() == list(windows)
    assert found["mu", "xi", "rho_1"].select(pl.sum_horizontal(pl.all().is_null()))[
        :, 0
    ].to_list() == [2, 1, 3, 1, 0, 0]
    assert 0 < found["relative_rate_upper"][0] < 0.01
    assert not any(column.is_nan().any() for column in found.select(pl.col(pl.Float64)))
    assert rs.scan([0] * 50, window=10)["relative_rate"].is_null().all()


def test_scipy_finishes_what_newton_leaves(monkeypatch):
    expected = rs.scan(GENOME, window=500, correlation="exponential")

    def spoil(fits):
        fits.parameters[::2] = np.nan
        return np.arange(len(fits.parameters))[::2]

    monkeypatch.setattr(Fits, "unconverged", spoil)
    assert_frame_equal(
        rs.scan(GENOME, window=500, correlation="exponential"), expected, rel_tol=1e-4
    )


@pytest.mark.parametrize("spans", SCANS, ids=lambda spans: next(iter(spans)))
def test_threads_batches_and_order_change_nothing(spans, monkeypatch):
    expected = rs.scan(GENOME, site_class="kind", threads=1, **spans)
    assert rs.scan(GENOME, site_class="kind", threads=3, **spans).equals(expected)
    if "by" not in spans:
        assert rs.scan(GENOME.reverse(), site_class="kind", **spans).equals(expected)
    for rows in (17, 500):
        monkeypatch.setattr(count_table, "FRAME_ROWS", rows)
        assert rs.scan(GENOME.lazy(), site_class="kind", **spans).equals(expected)


def test_automatic_lags():
    assert "rho_12" in rs.scan(GENOME, window=120, lags="auto").columns
    assert "rho_13" not in rs.scan(GENOME, window=120, lags="auto").columns


def test_planted_regions_rank_first():
    rates = rs.simulate_rates(1_000_000, rs.Independent(1), rng=1).reshape(-1, 1000)
    correlated, slow = [40, 333, 812], [7, 500, 901]
    rates[correlated] = rs.simulate_rates(3000, rs.Autoregressive(1, 0.9), rng=2).reshape(3, -1)
    rates[slow] *= 0.4
    found = rs.scan(np.random.default_rng(3).poisson(0.44 * rates).ravel(), window=1000)
    for column, planted in (("p_correlation", correlated), ("relative_rate", slow)):
        assert sorted(found[column].arg_sort()[:3]) == planted
    assert sorted(found["autocorrelation"].arg_sort()[-3:]) == correlated
    assert (found["q_correlation"] < 0.01).arg_true().to_list() == correlated


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (GENOME, {}, "exactly one of"),
        (GENOME, {"window": 100, "by": "gene"}, "exactly one of"),
        (GENOME, {"by": "gene", "step": 5}, "step goes with window"),
        (GENOME, {"window": 0}, "window must be"),
        (GENOME, {"window": 5}, "longer than lags"),
        (GENOME, {"window": 50, "step": -1}, "step must be"),
        (GENOME, {"by": "exon"}, "no column 'exon'"),
        (GENOME, {"by": 3}, "name of a column"),
        (GENOME, {"window": 50, "executor": 4}, "Executor"),
        (
            GENOME.with_columns(kind=pl.lit("se")),
            {"window": 50, "site_class": "kind"},
            "class 'se'",
        ),
        (
            GENOME.rename({"gene": "mu_x"}),
            {"by": "mu_x", "site_class": "kind"},
            "'mu_x' has the name",
        ),
        (GENOME.head(0), {"window": 50}, "no observed sites"),
        (GENOME.with_columns(count=-1), {"regions": REGIONS[2:3]}, "row 0 .*'count'"),
        (GENOME.rename({"gene": "status"}), {"by": "status"}, "'status' has the name"),
        (
            GENOME,
            {"regions": REGIONS.with_columns(pl.col("chrom").str.strip_prefix("chr"))},
            "'2', 'Un'.*'chr1', 'chr2'",
        ),
        (GENOME, {"regions": REGIONS.drop("chrom")}, "regions have no column 'chrom'"),
        (GENOME["count"], {"regions": REGIONS}, "sites have no chromosomes"),
        (GENOME, {"regions": REGIONS.drop("end")}, "'start' and 'end'"),
        (GENOME, {"regions": REGIONS.head(0)}, "no regions"),
        (GENOME, {"regions": REGIONS.with_columns(end=99)}, "row 0 .*'end'"),
        (GENOME, {"regions": REGIONS.with_columns(start=-1)}, "row 0 .*'start'"),
        (
            GENOME,
            {"regions": REGIONS.with_columns(strand="name"), "site_class": "codon"},
            "'strand'",
        ),
    ],
)
def test_says_why_there_is_no_scan(table, options, message):
    with pytest.raises(rs.InputError, match=message):
        rs.scan(table, **options)
