"""Against real servers, which the tests start on Unix sockets."""

import os
import signal
import tempfile
from pathlib import Path

import numpy as np
import psutil
import pytest

import annbench
from annbench_plugins.databases import postgres
from annbench_plugins.databases.pgvector import MARK, Pgvector

pytestmark = pytest.mark.needs("databases", "psycopg", "pgvector")
SCHEMAS = "SELECT count(*) FROM pg_namespace WHERE nspname LIKE 'annbench%'"


@pytest.fixture
def run(tmp_path):
    def results(algorithm="pgvector", **options):
        rows = np.random.default_rng(0).normal(size=(400, 8))
        options |= {"params": {"pgvector": {"index": ["hnsw"]}} if algorithm == "pgvector" else {}}
        return annbench.run(rows, algorithm, queries=20, out=tmp_path, progress=False, **options)

    return results


@pytest.fixture
def users_server(monkeypatch):
    """With a table of the user's, which must survive, and no schema of ours afterwards."""
    import psycopg

    server = postgres.PrivateServer()
    server.start()
    with psycopg.connect(autocommit=True, **server.address) as link:
        link.execute("CREATE TABLE items AS SELECT 7")
        link.execute("CREATE ROLE guest LOGIN PASSWORD 'right'")
        rules = "local all guest scram-sha-256\nlocal all all trust\n"
        (server.folder / "data" / "pg_hba.conf").write_text(rules)
        link.execute("SELECT pg_reload_conf()")
        monkeypatch.setenv(postgres.VARIABLE, psycopg.conninfo.make_conninfo(**server.address))
        yield link
        left = [link.execute(query).fetchall() for query in ("TABLE items", SCHEMAS)]
    server.stop()
    assert left == [[(7,)], [(0,)]]


def leftovers():
    names = (" ".join(each.info["cmdline"] or ()) for each in psutil.process_iter(["cmdline"]))
    folder = os.environ["TMPDIR"]
    return [name for name in names if folder in name], list(Path(folder).glob("annbench-post*"))


@pytest.fixture
def own_temporary_folder(monkeypatch):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        monkeypatch.setenv("TMPDIR", folder)
        yield


@pytest.mark.parametrize("options", [{"selectivity": 0.2, "clients": 2}, {"updates": "churn"}])
def test_a_private_server_answers_and_is_removed(run, options, own_temporary_folder):
    found = run(**options)
    assert set(found.status) == {"ok"}
    assert found.recall.max() > 0.95 and found.serving_bytes.min() > 200 * 8 * 4
    assert leftovers() == ([], [])


class Doomed(Pgvector):
    name = "doomed"

    def search(self, queries, k, ef_search=40):
        if len(queries) == 20:
            postgres._private[0]._process.send_signal(signal.SIGKILL)
            psutil.Process(self._owner.info.backend_pid).kill()
            for link, _ in self._idle:
                psutil.Process(link.info.backend_pid).kill()
        return super().search(queries, k, ef_search)

    @classmethod
    def build_grid_for(cls, problem):
        return {}


def test_a_killed_server_is_a_clear_row(run, own_temporary_folder, until):
    [reason] = set(run(Doomed).reason.dropna()) - {""}
    assert "PostgreSQL" in reason
    until(lambda: leftovers() == ([], []))


def test_the_users_server_is_left_as_it_was_and_a_killed_run_is_cleaned_up(run, users_server):
    abandoned = f"annbench_{'0' * 32}"
    users_server.execute(f"CREATE SCHEMA {abandoned}; COMMENT ON SCHEMA {abandoned} IS '{MARK}'")
    assert run().recall.max() > 0.95


def test_a_wrong_password_is_named_and_written_nowhere(run, users_server, monkeypatch, tmp_path):
    monkeypatch.setenv(
        postgres.VARIABLE, f"{os.environ[postgres.VARIABLE]} user=guest password=hunter2"
    )
    assert "password authentication failed" in run().reason.item()
    assert not any(
        b"hunter2" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()
    )


def test_a_missing_extension_is_named(run, users_server):
    users_server.execute("DROP EXTENSION vector")
    assert "CREATE EXTENSION vector" in run().reason.item()
