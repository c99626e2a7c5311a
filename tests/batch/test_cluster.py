"""A real scheduler and worker processes, on loopback."""

import os
import socket

import psutil
import pytest

import lidhm
from lidhm.pipeline.batch import analyze_many, cluster

distributed = pytest.importorskip("distributed")


def local_cluster(workers, **more):
    return distributed.LocalCluster(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0", **more
    )


def test_a_batch_survives_a_killed_worker_and_shares_no_disk(
    copies, tmp_path, own_home, monkeypatch, assert_same_result
):
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    (elsewhere / "cache").symlink_to(own_home / "cache")
    monkeypatch.chdir(elsewhere)
    with (
        local_cluster(2, env={"LIDHM_HOME": str(elsewhere)}) as workers,
        distributed.Client(workers) as client,
    ):
        # The workers have another home and working folder, so no path, rig or calibration of ours is theirs.
        monkeypatch.chdir(tmp_path)
        (own_home / "rig.toml").write_text("z_range_um = [400, 900]")
        lidhm.calibrate(copies / "00.png")
        (copies / "empty.png").touch()
        processes, killed = client.run(os.getpid), []

        def kill_a_busy_worker(stage, done):
            busy = [address for address, tasks in client.processing().items() if tasks]
            if done > 0.1 and busy and not killed:
                killed.append(psutil.Process(processes[busy[0]]))
                killed[0].kill()

        address = workers.scheduler_address
        rows = analyze_many("copies", "out", scheduler=address, method="paper", progress=kill_a_busy_worker)
    assert killed and [row.status for row in rows] == ["withheld"] * 12 + ["error"]
    lidhm.analyze(copies / "11.png", method="paper", out="alone")
    for row in rows[:12]:
        assert_same_result(tmp_path / "out" / row.sample, tmp_path / "alone")


def test_a_cluster_that_cannot_work_is_named(frames, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "PATIENCE_S", 1)
    with socket.socket() as deaf, pytest.raises(lidhm.LidhmError, match="Cannot reach a Dask scheduler"):
        deaf.bind(("127.0.0.1", 0))
        analyze_many(frames, tmp_path / "out", scheduler=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
    with local_cluster(0) as idle, pytest.raises(lidhm.LidhmError, match="has no workers"):
        analyze_many(frames, tmp_path / "out", scheduler=idle.scheduler_address)
    assert not (tmp_path / "out").exists()
