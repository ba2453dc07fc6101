"""A real cluster of processes, and a record of the tasks that it is sent."""

import pytest
from distributed import Client
from on_dask.support import Tasks, loopback

import agglo
from agglo._linkage import tuning
from agglo.distributed import _searches


@pytest.fixture(scope="module")
def cluster():
    with loopback(2) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster, set_as_default=False) as client:
        client.wait_for_workers(2)
        yield client


@pytest.fixture
def tasks(monkeypatch):
    """Send even small searches and blocks, and record the tasks."""
    tasks, submit = Tasks(), _searches.Searches._submit

    monkeypatch.setattr(tuning, "COORDINATES_FOR_FILTER", 1)

    def recording(searches, worker, piece):
        submit(searches, worker, piece)
        tasks.append((worker, piece()[0]))
        tasks.then(searches)

    monkeypatch.setattr(_searches.Searches, "_submit", recording)
    monkeypatch.setattr(_searches, "_LEAST_WORK", 2e5)
    monkeypatch.setattr(_searches, "_TASK_WORK", 1e4)
    monkeypatch.setattr(agglo.distributed, "cpu_count", lambda: 2)
    monkeypatch.setattr(_searches, "_BLOCK_BYTES", 50_000)
    return tasks
