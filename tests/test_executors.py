"""Work shared out to threads, processes and a Dask cluster gives the results of one machine."""

import multiprocessing
import os
import pickle
import signal
import sys
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor

import polars as pl
import pytest
import ratescape as rs
from distributed import Client, LocalCluster
from genomes import genome
from polars.testing import assert_frame_equal
from ratescape.cli import main
from ratescape.io import shares
from test_scan import GENOME, SCANS
from test_streaming import WRITERS


class Pickling(Executor):
    """Runs each task at once, with everything pickled on the way out and back."""

    def __init__(self):
        self.sent, self.returned = [], []

    def submit(self, function, /, *arguments):
        self.sent.append(pickle.dumps((function, arguments)))
        function, arguments = pickle.loads(self.sent[-1])
        self.returned.append(pickle.dumps(function(*arguments)))
        future = Future()
        future.set_result(pickle.loads(self.returned[-1]))
        return future


@pytest.fixture(autouse=True)
def small_shares(monkeypatch):
    monkeypatch.setattr(shares, "FEWEST_ROWS", 1)
    monkeypatch.setattr(shares, "SHARES", 7)


@pytest.fixture(scope="module")
def long(tmp_path_factory):
    path = tmp_path_factory.mktemp("long") / "counts.parquet"
    genome(1_500_000, mu=0.4).write_parquet(path, row_group_size=50_000)
    return path


def assert_same(table, executor, spans=({"window": 700, "step": 500},), **options):
    tables = (
        rs.fit(table, **{"lags": 6, **options}, executor=each).table() for each in (executor, None)
    )
    assert_frame_equal(*tables, rel_tol=1e-9)
    for each in spans:
        found = rs.scan(table, **each, **options, executor=executor)
        assert_frame_equal(found, rs.scan(table, **each, **options), rel_tol=1e-12)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"site_class": "kind", "exposure": "depth"},
        {"site_class": "codon"},
        {"variance": "truncated"},
        {"lags": 0},
    ],
    ids=str,
)
@pytest.mark.parametrize("drop", [[], ["position"]], ids=str)
def test_every_kind_of_scan_and_model(drop, options):
    assert_same(GENOME.drop(drop), Pickling(), SCANS, **options)


def test_shares_shorter_than_the_lags_or_with_no_sites(monkeypatch):
    monkeypatch.setattr(shares, "SHARES", 64)
    table = genome(240, missing=0).with_columns(
        count=pl.when(pl.col("position") // 20 != 1).then("count")
    )
    assert_same(table.lazy(), Pickling(), [{"window": 50, "step": 7}, {"by": "chrom"}])


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format(tmp_path, suffix):
    WRITERS[suffix](path := tmp_path / f"counts.{suffix}")
    assert_same(path, Pickling())


def test_files_that_divide_a_chromosome(tmp_path):
    for index, part in enumerate([GENOME[:900], GENOME[:0], GENOME[900:2500], GENOME[2500:]]):
        part.write_csv(tmp_path / f"{index}.csv")
    assert_same(tmp_path / "*.csv", Pickling(), SCANS[:5])


def test_unsorted_input_is_sorted_and_bad_input_named():
    assert_same(pl.concat([GENOME[3000:], GENOME[:3000]]), Pickling())
    plain = genome(chroms=["1"], missing=0).select("position", "count")
    assert_same(pl.concat([plain[3000:], plain[:3000]]), Pickling())
    with ThreadPoolExecutor(2) as executor:
        bad = GENOME.with_columns(GENOME["count"].scatter(4000, -1))
        with pytest.raises(rs.InputError, match=r"row 4000 .*'count'"):
            rs.fit(bad, executor=executor)
        with pytest.raises(rs.InputError, match="repeated"):
            rs.scan(pl.concat([GENOME, GENOME[-1:]]), window=100, executor=executor)


def test_workers_return_tables_and_not_sites(long):
    executor = Pickling()
    assert rs.fit(long, lags=5, executor=executor).table().equals(rs.fit(long, lags=5).table())
    assert len(executor.returned) == 14
    assert sum(map(len, executor.returned)) < 500_000


def test_a_share_is_sent_only_the_rows_that_its_windows_reach(monkeypatch):
    monkeypatch.setattr(shares, "SHARES", 40)
    executor, table = Pickling(), genome(200_000)
    rs.scan(table, window=1000, executor=executor)
    assert sum(map(len, executor.sent)) < 4 * len(pickle.dumps(table))


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods()[:2])
def test_process_pools(long, method):
    with ProcessPoolExecutor(2, multiprocessing.get_context(method)) as executor:
        assert_same(long, executor)


@pytest.fixture(scope="module")
def client():
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **local) as cluster,
        Client(cluster) as client,
    ):
        yield client


def test_dask(client, long):
    assert_same(long, client.get_executor(), [{"window": 1000}, {"by": "gene"}], site_class="kind")


def test_the_command_line_on_dask(client, long, tmp_path, monkeypatch):
    monkeypatch.chdir(long.parent)
    options = ["--scheduler", client.scheduler.address, "-o", str(tmp_path / "out.parquet")]
    assert main(["scan", long.name, "--window", "5000", *options]) == 0
    assert_frame_equal(pl.read_parquet(tmp_path / "out.parquet"), rs.scan(long, window=5000))
    assert main(["fit", long.name, *options]) == 0
    assert_frame_equal(pl.read_parquet(tmp_path / "out.parquet"), rs.fit(long).table())


def die_once(marker, function, *arguments):
    result = function(*arguments)
    if not marker.exists():
        marker.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return result


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
@pytest.mark.parametrize(
    "call",
    [lambda *a, **k: rs.fit(*a, **k).table(), lambda *a, **k: rs.scan(*a, window=1000, **k)],
    ids=["fit", "scan"],
)
def test_a_dask_worker_killed_in_mid_run(client, long, tmp_path, call):
    class Sabotaged(Executor):
        inner, submitted = client.get_executor(pure=False), 0

        def submit(self, function, /, *arguments):
            self.submitted += 1
            if self.submitted == 11:
                return self.inner.submit(die_once, tmp_path / "died", function, *arguments)
            return self.inner.submit(function, *arguments)

    assert_frame_equal(call(long, executor=Sabotaged()), call(long))
    assert (tmp_path / "died").exists()
