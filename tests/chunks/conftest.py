import pytest


@pytest.fixture(scope="session")
def cluster():
    """Two worker processes, on loopback only."""
    distributed = pytest.importorskip("distributed")
    import dask

    unwatched = {"distributed.worker.profile.enabled": False, "distributed.admin.system-monitor.gil.enabled": False}
    with (
        dask.config.set(unwatched),
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            silence_logs=50,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as started,
    ):
        yield started


@pytest.fixture(scope="module")
def client(cluster):
    from distributed import Client

    with Client(cluster) as connected:
        # Dask holds messages back for some milliseconds to batch them, which is most of a round on so few rows.
        scheduler = cluster.scheduler
        for channel in (connected.scheduler_comm, *scheduler.client_comms.values(), *scheduler.stream_comms.values()):
            channel.interval = 0
        yield connected
