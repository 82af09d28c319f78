"""A real cluster of two worker processes on loopback must give the local tables."""

import logging
import os
import pickle
import socket
import sys

import pytest
from distributed import Client, LocalCluster, WorkerPlugin

import evenmatch
from evenmatch.read.formats.table import FileStamp
from evenmatch.tally import cluster
from tests.analysis.helpers import assert_same_tables, plan_for, study
from tests.analysis.test_sample_variables import children, plan_of


@pytest.fixture(scope="module")
def client():
    options = {"scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}, "silence_logs": logging.CRITICAL}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, **options) as workers,
        Client(workers, set_as_default=False) as connected,
    ):
        yield connected


@pytest.fixture(scope="module", params=["comparisons", "embeddings", "searches"])
def local(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "comparisons":
        plan = plan_for(folder, *study(0, people=90, rows=20_000, failed=0.01, gap=0.8), {"target_fmr": 0.02}, files=9)
        plan["discard"] = {"quality": "score"}  # Any column of numbers serves as a quality.
    else:
        sizes = {"embeddings": (800, 3200), "searches": (600, 30_000)}[request.param]
        options = {"subjects": sizes[0], "rows": sizes[1], "groups": 4, "fmr": 0.02, "fnmr": 0.05, "ratio": 4}
        plan = evenmatch.simulate(folder, request.param, **options).plan
    return plan, evenmatch.evaluate(plan)


def test_tables_equal_the_local_ones(client, local):
    plan, expected = local
    assert_same_tables(expected, evenmatch.evaluate(plan, scheduler=client.scheduler.address))


def test_an_age_at_capture_is_counted_alike(client, tmp_path):
    plan = plan_of(tmp_path, *children(), intersections=[{"of": ["sex", "age"]}])
    assert_same_tables(evenmatch.evaluate(plan), evenmatch.evaluate(plan, scheduler=client.scheduler.address))


def test_a_killed_worker_changes_nothing(client, local, tmp_path):
    plan, expected = local
    marker = str(tmp_path / "killed")

    class DieOnce(WorkerPlugin):
        """Ends one worker process as its first tally is done, so that the tally is lost with it."""

        def transition(self, key, start, finish, **_):
            if str(key).startswith("count_parts") and finish == "memory":
                try:
                    os.mkdir(marker)  # noqa: PTH102
                except FileExistsError:
                    return
                os._exit(1)

    client.wait_for_workers(2)
    client.register_plugin(DieOnce(), name="die-once")
    result = evenmatch.evaluate(plan, scheduler=client)
    assert (tmp_path / "killed").exists()
    assert_same_tables(expected, result)


def test_bad_input_on_a_worker_is_the_same_error(client, tmp_path):
    trials, subjects = study(0)
    plan = plan_for(tmp_path, trials, subjects[1:], {"value": 1.0})
    with pytest.raises(evenmatch.InputError, match="s0000"):
        evenmatch.evaluate(plan, scheduler=client)


def change_version(version):
    from evenmatch.tally import installation

    installation.__version__ = version
    installation.installation.cache_clear()


@pytest.mark.parametrize("joins_late", [False, True])
def test_one_worker_of_another_version_stops_the_run(client, tmp_path, monkeypatch, joins_late):
    plan = plan_for(tmp_path, *study(0), {"value": 1.0}, files=9)
    client.wait_for_workers(2)
    odd_one = [min(client.nthreads())]
    if joins_late:  # Such a worker misses the check before the pass, so only its tasks can tell.
        monkeypatch.setattr(cluster, "check_workers", lambda client: None)
    client.run(change_version, "0.9", workers=odd_one)
    try:
        with pytest.raises(evenmatch.InputError, match=r"has evenmatch 0\.9 "):
            evenmatch.evaluate(plan, scheduler=client)
    finally:
        client.run(change_version, evenmatch.__version__, workers=odd_one)


def test_a_worker_may_see_a_rounded_time_but_not_a_changed_file(tmp_path):
    path = tmp_path / "scores.csv"
    path.write_text("a")
    os.utime(path, ns=(0, 1_700_000_001_234_567_891))
    stamp = FileStamp.of(path)
    on_worker = pickle.loads(pickle.dumps(stamp))
    os.utime(path, (0, 1_700_000_000))
    on_worker.check()
    with pytest.raises(evenmatch.InputError, match="changed"):
        stamp.check()
    os.utime(path, (0, 1_700_000_010))
    with pytest.raises(evenmatch.InputError, match="changed"):
        on_worker.check()


def test_local_workers_from_the_command_line(cli, tmp_path):
    plan = evenmatch.simulate(tmp_path, subjects=100, rows=5000, groups=2, fmr=0.02).plan
    assert cli("evaluate", plan, "--scheduler", "local", "--format", "json", "--out", tmp_path / "out").exit_code == 0
    assert_same_tables(evenmatch.evaluate(plan), evenmatch.load(tmp_path / "out"))


def test_an_unreachable_scheduler(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(evenmatch.InputError, match="no Dask scheduler answers"):
            evenmatch.evaluate(scores=study(0)[0], threshold=1, scheduler=address)


def test_a_cluster_without_workers(monkeypatch):
    monkeypatch.setattr(cluster, "WORKER_SECONDS", 0.1)
    options = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", **options) as empty,
        pytest.raises(evenmatch.InputError, match="no workers"),
    ):
        evenmatch.evaluate(scores=study(0)[0], threshold=1, scheduler=empty.scheduler_address)


def test_without_dask_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(evenmatch.InputError, match=r"evenmatch\[dask\]"):
        evenmatch.evaluate(scores=study(0)[0], threshold=1, scheduler="local")
