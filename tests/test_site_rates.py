from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
import ratescape as rs
from reference import columns as plain
from scipy import stats
from trees import PAPER_TREE, scaled
from validation import columns as claims
from validation import misfit

TREE = scaled(PAPER_TREE, 5)
KNOWN = {"model": "JC", "fixed_lengths": True}


@pytest.mark.parametrize("mu", [0.4, 5, 300, 100_000])
def test_independent_rates_of_counts_are_the_conjugate_posterior(mu):
    counts = rs.simulate_counts(1000, rs.Independent(1.3), mu=mu, rng=1)
    counts = counts.with_columns(exposure=np.resize([1, 1, 0.9], 1000))
    fit, found = rs.fit(counts, lags=0), rs.site_rates(counts, independent=True)
    law = stats.gamma(
        fit.alpha + counts["count"].to_numpy(),
        scale=1 / (fit.alpha + fit.mu * counts["exposure"].to_numpy()),
    )
    np.testing.assert_allclose(found["rate"], law.mean(), rtol=0.02)
    # Ends are interpolated within bins of half a standard deviation.
    for end, share in (("lower", 0.025 * (counts["count"] > 0).to_numpy()), ("upper", 0.975)):
        np.testing.assert_allclose(law.cdf(found[end]), share, atol=0.006)
    np.testing.assert_allclose(found["regional_rate"], 1, atol=0.02)


def test_independent_rates_of_columns_are_the_plain_posterior_means():
    alignment = rs.simulate_alignment(TREE, 300, rs.Independent(1), model="JC", rng=1)
    fit, found = (
        rs.fit_alignment(alignment, TREE, lags=0, **KNOWN),
        rs.site_rates(alignment, TREE, independent=True, **KNOWN),
    )
    expected = plain.independent(alignment, TREE, fit.mu, fit.xi)[1] @ plain.gamma_grid(fit.xi)[0]
    np.testing.assert_allclose(found["rate"], expected, rtol=0.01)
    columns = [column.tobytes() for column in alignment.letters.T]
    assert found.group_by(pl.Series("column", columns)).agg(pl.n_unique("rate"))["rate"].max() == 1


def without_borrowing(alignment, tree):
    return rs.site_rates(alignment, tree, model="JTT", independent=True)["rate"].to_numpy()


@pytest.mark.parametrize(
    ("kind", "most"),
    [("independent", 1.03), ("autocorrelated", 0.95), ("smooth", 0.78), ("blocky", 0.78)],
)
def test_neighbours_help_as_far_as_they_should(kind, most):
    ratio, covered = claims.site_rate_errors(kind, 7, 92, 1.6, 20, without_borrowing)
    assert ratio < most
    assert covered > 0.92


@pytest.mark.parametrize("mu", [0.4, 5, 300])
def test_intervals_from_counts_cover(mu):
    assert 0.93 < claims.count_coverage(mu, rs.Autoregressive(1, 0.8), 6) < 0.98


def test_missing_sites_keep_their_rows_and_holes_part_neighbours():
    quiet, busy = [0, 1, 0, 0] * 10, [9, 6, 8, 7] * 10
    counts = [None, *quiet, *busy, *quiet, *busy, 3, *quiet, None]
    table = pl.DataFrame({"chrom": "x", "position": range(1, len(counts) + 1), "count": counts})
    near = rs.site_rates(table.reverse())
    assert near.columns == ["chrom", "position", "rate", "lower", "upper", "regional_rate"]
    assert near["rate"].is_null().to_list() == [count is None for count in counts]
    assert near["rate"].mean() == pytest.approx(1)
    # The 3 goes with whichever side it is left on.
    after, before = (
        rs.site_rates(table.with_columns(pl.col("position") + 9000 * (pl.col("position") > last)))[
            "rate"
        ][161]
        for last in (162, 161)
    )
    assert after > 2 * before


def test_codon_positions_scale_the_rates_but_not_the_regional_part():
    found = rs.site_rates(claims.null_alignment("codons", 1), PAPER_TREE, model="K80")
    means = found.group_by(pl.col("position") % 3).mean().sort("position")
    np.testing.assert_allclose(means["rate"], [2.1, 0.6, 0.3], rtol=0.2)
    np.testing.assert_allclose(means["regional_rate"], 1, atol=0.05)
    by_counts = rs.site_rates(np.resize([1, 0, 5, 2, 1, 7], 300), site_class="codon")
    np.testing.assert_allclose(
        by_counts["rate"].to_numpy().reshape(-1, 3).mean(0),
        np.array([3, 1, 12]) * 3 / 16,
        rtol=0.02,
    )


def test_a_reference_numbers_the_rows():
    sequences = {"ref": "AC-GTAaCGT-A", "b": "ACTGAA-CGTTA", "c": "GCTGAA-C-TTC"}
    found = rs.site_rates(sequences, model="JC", reference="ref", first_position=5)
    assert found["position"].to_list() == list(range(5, 15))
    assert found["column"].to_list() == [1, 2, 4, 5, 6, 7, 8, 9, 10, 12]
    assert "".join(found["residue"]) == "ACGTAaCGTA"
    assert found["sequences"].to_list() == [3, 3, 3, 3, 3, 1, 3, 2, 3, 3]
    assert found["rate"].is_null().arg_true().to_list() == [5]


def test_batches_threads_executors_and_laziness_leave_the_rates_alone(monkeypatch):
    alignment = rs.simulate_alignment(TREE, 20_000, rs.Autoregressive(1, 0.9), model="JC", rng=1)
    mask = {"start": [6000], "end": [11_000]}
    whole = rs.site_rates(alignment, TREE, mask=mask, threads=1, **KNOWN)
    assert rs.site_rates(alignment, TREE, mask=mask, threads=3, **KNOWN).equals(whole)
    monkeypatch.setattr("ratescape.phylo.sources._BATCH_SITES", 1500)
    with ThreadPoolExecutor(2) as pool:
        np.testing.assert_allclose(
            rs.site_rates(alignment, TREE, mask=mask, executor=pool, **KNOWN), whole, rtol=1e-8
        )
    lazy = rs.site_rates(alignment, TREE, mask=mask, lazy=True, **KNOWN)
    np.testing.assert_allclose(lazy.collect(), whole, rtol=0.03)
    assert lazy.filter(pl.col("position") > 19_990).select("rate").collect().shape == (10, 1)
    assert lazy.head(2000).filter(pl.col("position") > 1990).collect().height == 10


def test_planted_regions_are_found():
    rates = np.random.default_rng(0).gamma(2, 0.5, 1200)
    rates[200:240] *= 5
    rates[700:830] /= 8
    alignment = rs.simulate_alignment(TREE, 1200, rates, model="JC", rng=1)
    found = rs.rate_regions(alignment, TREE, model="JC", rng=1, first_position=1001, threads=1)
    assert found.equals(
        rs.rate_regions(alignment, TREE, model="JC", rng=1, first_position=1001, threads=3)
    )
    assert found.columns == ["start", "end", "direction", "rate", "p_value"]
    assert found["direction"].to_list() == ["faster", "slower"]
    np.testing.assert_allclose(found.select("start", "end"), [[1200, 1240], [1700, 1830]], atol=16)
    assert found["rate"][0] > 2.5 > 0.4 > found["rate"][1]
    ax = rs.plot_rates(rs.site_rates(alignment, TREE, model="JC", first_position=1001), found)
    assert ax.get_legend_handles_labels()[1][-2:] == ["faster region", "slower region"]


@pytest.mark.parametrize("kind", ["gaps", "codons"])
def test_regions_are_seldom_called_by_chance(kind):
    assert claims.false_regions(kind, 60) < 0.15


def test_a_short_or_flat_sequence_has_no_regions():
    for counts in ([1, 0, 2], [2] * 50):
        assert rs.rate_regions(counts, rng=1).schema["direction"] == pl.String
        assert rs.rate_regions(counts, rng=1).is_empty()


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([0, 1, 2], {"model": "JC"}, "model is not an option for a table"),
        ({"a": "AC", "b": "AG"}, {"count": "n"}, "count is not an option for an alignment"),
        ([0, 0, 0], {}, "no substitutions"),
        ([3, None], {}, "fewer than two"),
    ],
)
def test_bad_input(data, options, message):
    with pytest.raises(rs.InputError, match=message):
        rs.site_rates(data, **options)


def test_extreme_exposures_do_not_blow_up_the_bins():
    counts = pl.DataFrame({"count": [1, 2, 0, 3, 5, 1], "exposure": [1e-12, 1, 1, 1, 1e9, 1]})
    assert rs.site_rates(counts)["rate"].is_finite().all()


def test_a_slower_region_holds_no_fast_stretch():
    busy, quiet = [3, 0, 4, 1] * 40, [0] * 110
    found = rs.rate_regions([*busy, *quiet, *[5] * 16, *quiet, *busy], rng=1).filter(
        direction="slower"
    )
    assert found.height == 2
    assert found.filter(pl.col("start") < 275, pl.col("end") > 281).is_empty()


def test_intervals_allow_for_invariant_sites():
    assert 0.93 < misfit.estimates("30% invariant sites", 3)[-1] < 0.99


def test_letters_that_say_nothing_are_not_counted_as_sequences():
    dna = {"a": "ACXA", "b": "ACGA", "c": "AGGn", "d": "AGC?"}
    protein = {"a": "EL*U", "b": "ELFE", "c": "EIFE", "d": "EIPO"}
    for alignment, model in ((dna, "GTR"), (protein, "LG")):
        longer = {name: letters + letters[0] * 20 for name, letters in alignment.items()}
        rates = rs.site_rates(longer, "((a,b),c,d);", model=model)
        assert rates["sequences"][:4].to_list() == [4, 4, 3, 2]


def test_a_plot_shades_only_the_regions_of_its_chromosome():
    counts = [1, 0, 2, 1] * 16 + [7, 5, 9, 6] * 4 + [1, 2, 0, 1] * 16
    table = pl.DataFrame({"chrom": ["a"] * 144 + ["b"] * 144, "count": [1, 2, 0] * 48 + counts})
    rates, regions = rs.site_rates(table), rs.rate_regions(table, rng=1)
    labels = [
        rs.plot_rates(rates.filter(chrom=name), regions).get_legend_handles_labels()[1]
        for name in "ab"
    ]
    assert ["faster region" in each for each in labels] == [False, True]
