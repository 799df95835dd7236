"""pgvector, in a schema of its own on a real PostgreSQL server."""

import os
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from annbench import (
    Algorithm,
    Filter,
    Grid,
    Ids,
    InputError,
    Problem,
    TrainingSet,
    Vectors,
    hookimpl,
)
from annbench.errors import unknown
from annbench.plugin.protocol import Params
from annbench_plugins.databases import postgres
from annbench_plugins.databases.common import Database, Test, cells_of, fields_of, padded, tests_of
from annbench_plugins.peers.common import cluster_count, doublings

OPERATORS = {"euclidean": ("<->", "l2"), "cosine": ("<=>", "cosine"), "ip": ("<#>", "ip")}
TYPES = {"text": "text", "integer": "int8", "float": "float8"}
MOST_DIMENSIONS, MOST_EF = 2000, 1000
MARK = "A scratch schema of annbench. The next run drops it unless it is in use."
_ABANDONED = """
SELECT nspname FROM pg_namespace
WHERE nspname ~ '^annbench_[0-9a-f]{32}$' AND obj_description(oid, 'pg_namespace') = %s
AND pg_get_userbyid(nspowner) = current_user
"""
_EXTENSION = (
    "SELECT extnamespace::regnamespace::text, extversion FROM pg_extension WHERE extname = 'vector'"
)


class Pgvector(Database):
    """pgvector: HNSW or IVFFlat in PostgreSQL, through psycopg."""

    name = "pgvector"
    requires = ("psycopg", "pgvector")
    build_grid = {"index": ("hnsw", "ivfflat")}
    _owner: Any = None
    """The connection that holds the schema's lock."""

    def __init__(
        self,
        train: TrainingSet,
        index: str = "hnsw",
        m: int = 16,
        ef_construction: int = 64,
        lists: int | None = None,
    ) -> None:
        if index not in self.build_grid["index"]:
            raise unknown("pgvector index", str(index), self.build_grid["index"])
        self._idle: list[tuple[Any, object]] = []
        self._index, self._fields, (rows, dimensions) = index, fields_of(train), train.vectors.shape
        self._schema = f"annbench_{uuid.uuid4().hex}"
        self._last: tuple[Any, ...] = ()
        self._table, (self._operator, family) = f"{self._schema}.items", OPERATORS[train.metric]
        with _plain_errors():
            owner = self._owner = self._connect()
            _drop_abandoned(owner)
            owner.execute("SELECT pg_advisory_lock(hashtext(%s))", [self._schema])
            owner.execute(
                f"CREATE SCHEMA {self._schema}; COMMENT ON SCHEMA {self._schema} IS '{MARK}'"
            )
            columns = "".join(
                f", {f.name} {TYPES[f.kind]}{'[]' * f.tags}" + ' COLLATE "C"' * (f.kind == "text")
                for f in self._fields.values()
            )
            owner.execute(f"CREATE TABLE {self._table} (id int4, v vector({dimensions}){columns})")
            if dimensions <= MOST_DIMENSIONS - 500:  # in the row, as pgvector's guide advises
                owner.execute(f"ALTER TABLE {self._table} ALTER v SET STORAGE PLAIN")
            self._copy(train, np.arange(rows))
            owner.execute(
                "SET maintenance_work_mem = "
                f"'{min(64 + 3 * rows * (dimensions + 100) * 4 // 2**20, 2**21 - 1)}MB'"
            )
            owner.execute(f"SET max_parallel_maintenance_workers = {train.threads - 1}")
            shape = (
                f"m = {m:d}, ef_construction = {ef_construction:d}"
                if index == "hnsw"
                else f"lists = {lists or _lists(rows):d}"
            )
            owner.execute(
                f"CREATE INDEX nearest ON {self._table} USING {index} (v vector_{family}_ops) "
                f"WITH ({shape})"
            )
            owner.execute(f"ALTER TABLE {self._table} ADD PRIMARY KEY (id)")
            for field in self._fields.values():
                owner.execute(
                    f"CREATE INDEX ON {self._table} USING {'gin' if field.tags else 'btree'} "
                    f"({field.name})"
                )
            owner.execute(f"VACUUM ANALYZE {self._table}")

    def search(self, queries: Vectors, k: int, ef_search: int = 40, probes: int = 10) -> Ids:
        return self.search_filtered(queries, k, None, ef_search, probes)

    def search_filtered(
        self, queries: Vectors, k: int, filter: Filter | None, ef_search: int = 40, probes: int = 10
    ) -> Ids:
        effort = min(max(ef_search, k), MOST_EF), probes
        answers: list[Any] = []
        with _plain_errors(), self._session(effort) as link, link.pipeline():
            for at, query in enumerate(queries):
                if (tests := tests_of(filter, self._fields, at)) is None:
                    answers.append([])
                    continue
                asked = self._statement(tests, k), [query, *(test.value for test in tests)]
                answers.append(link.execute(*asked, prepare=True))
                self._last = effort, *asked
            return padded([[row for row, _ in each] for each in answers], k)

    def insert(self, train: TrainingSet, rows: Ids) -> bool:
        if fields_of(train) != self._fields:  # such as a fraction among whole numbers
            return False
        with _plain_errors():
            self._copy(train, rows)
            self._owner.execute(f"ANALYZE {self._table}")
        return True

    def delete(self, train: TrainingSet, rows: Ids) -> bool:
        with _plain_errors():
            self._owner.execute(f"DELETE FROM {self._table} WHERE id = ANY(%s)", [rows.tolist()])
            self._owner.execute(f"VACUUM {self._table}")
        return True

    def size(self) -> int:
        with _plain_errors():
            found = self._owner.execute("SELECT pg_total_relation_size(%s)", [self._table])
            return int(found.fetchone()[0])

    def describe(self) -> Params:
        """With the plan of the last query, since the planner may pass the index by."""
        chosen = {
            "postgres": self._owner.info.parameter_status("server_version"),
            "pgvector": self._version,
        }
        if self._last:
            effort, statement, values = self._last
            with _plain_errors(), self._session(effort) as link:
                plan = str(link.execute(f"EXPLAIN {statement}", values).fetchall())
            chosen["plan"] = self._index if "using nearest" in plan else "exact scan"
        return chosen

    def close(self) -> None:
        import psycopg

        if (owner := self._owner) is None:
            return
        for link in (*(link for link, _ in self._idle), owner):
            with suppress(psycopg.Error):
                link.cancel_safe(timeout=2)
            link.close()
        self._owner = None
        with suppress(psycopg.Error, InputError), postgres.connect() as link:
            link.execute(f"DROP SCHEMA IF EXISTS {self._schema} CASCADE")

    @classmethod
    def shut_down(cls) -> None:
        postgres.stop_private()

    @classmethod
    def query_grid_for(cls, problem: Problem, build_params: Params) -> Grid:
        if build_params.get("index") == "ivfflat":
            return {"probes": doublings(1, build_params.get("lists") or _lists(problem.rows))}
        return {"ef_search": doublings(min(problem.k, MOST_EF), MOST_EF)}

    @classmethod
    def skip_reason(cls, problem: Problem) -> str | None:
        if not (os.environ.get(postgres.VARIABLE) or shutil.which("postgres")):
            return f"no postgres on the PATH: {postgres.INSTALL}"
        return (
            f"indexes at most {MOST_DIMENSIONS:,} dimensions"
            if problem.dimensions > MOST_DIMENSIONS
            else None
        )

    def _connect(self) -> Any:
        from pgvector.psycopg import register_vector

        link = postgres.connect()
        if not (found := link.execute(_EXTENSION).fetchone()):
            link.close()
            if not os.environ.get(postgres.VARIABLE):
                raise InputError(f"the postgres on the PATH lacks pgvector: {postgres.INSTALL}")
            raise InputError("the database lacks pgvector: run CREATE EXTENSION vector there")
        link.execute("SELECT set_config('search_path', %s, false)", found[:1])
        self._version = found[1]
        register_vector(link)
        return link

    @contextmanager
    def _session(self, effort: tuple[int, int]) -> Iterator[Any]:
        """A connection that no other caller has. A scan goes on until k rows pass the filter."""
        try:
            link, set_for = self._idle.pop()
        except IndexError:
            link, set_for = self._connect(), None
            link.execute(
                "SET max_parallel_workers_per_gather = 0; SET plan_cache_mode = force_custom_plan"
            )
            if tuple(map(int, self._version.split(".")[:2])) >= (0, 8):
                link.execute(
                    "SET hnsw.iterative_scan = relaxed_order; "
                    "SET ivfflat.iterative_scan = relaxed_order"
                )
        try:
            if set_for != effort:
                link.execute(
                    f"SET hnsw.ef_search = {effort[0]:d}; SET ivfflat.probes = {effort[1]:d}"
                )
            yield link
        except BaseException:
            link.close()
            raise
        self._idle.append((link, effort))

    def _statement(self, tests: Sequence[Test], k: int) -> str:
        wanted = (
            f"{t.field.name} @> ARRAY[%s]::{TYPES[t.field.kind]}[]"
            if t.field.tags
            else f"{t.field.name} {t.comparison} %s"
            for t in tests
        )
        nearest = (
            f"SELECT id, v {self._operator} %b AS d FROM {self._table} WHERE "
            f"{' AND '.join(wanted) or 'true'} ORDER BY d LIMIT {k:d}"
        )
        return f"WITH found AS MATERIALIZED ({nearest}) SELECT id, d FROM found ORDER BY d + 0"

    def _copy(self, train: TrainingSet, rows: Ids) -> None:
        with self._owner.cursor().copy(f"COPY {self._table} FROM STDIN (FORMAT BINARY)") as copy:
            copy.set_types(
                ["int4", "vector", *(TYPES[f.kind] + "[]" * f.tags for f in self._fields.values())]
            )
            for row, *cells in zip(rows.tolist(), *cells_of(train, rows), strict=True):
                copy.write_row([row, train.vectors[row], *cells])


def _lists(rows: int) -> int:
    return cluster_count(rows, 1)


def _drop_abandoned(link: Any) -> None:
    """A schema's lock ends with the connection of the run that made it."""
    for (schema,) in link.execute(_ABANDONED, [MARK]).fetchall():
        if link.execute("SELECT pg_try_advisory_lock(hashtext(%s))", [schema]).fetchone()[0]:
            link.execute(f"DROP SCHEMA IF EXISTS {schema} CASCADE")
            link.execute("SELECT pg_advisory_unlock(hashtext(%s))", [schema])


@contextmanager
def _plain_errors() -> Iterator[None]:
    import psycopg

    try:
        yield
    except psycopg.OperationalError as error:
        if error.sqlstate and not error.sqlstate.startswith("57P"):
            raise
        raise ConnectionError(
            f"the PostgreSQL server went away: {str(error).splitlines()[0]}"
        ) from None


@hookimpl
def annbench_algorithms() -> list[type[Algorithm]]:
    return [Pgvector]
