"""Comparing two runs, algorithm by algorithm."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace

from annbench.errors import InputError
from annbench.reporting.changes import TOLERANCE, Change, identity, measure
from annbench.reporting.ranking import grouped, points_of, workload_words
from annbench.reporting.sections import Cell, TextTable, figure
from annbench.reporting.verdict import missing
from annbench.results import Results, Row, ScenarioResults


@dataclass(frozen=True)
class Comparison:
    changes: Sequence[Change]
    notes: Sequence[str]

    @property
    def regressed(self) -> bool:
        return any(change.worse for change in self.changes)

    @property
    def summary(self) -> str:
        """The losses and the gains, each with its algorithm."""

        def named(kind: str) -> str:
            found = grouped((c for c in self.changes if getattr(c, kind)), lambda c: c.algorithm)
            words = {
                n: dict.fromkeys(w.partition(":")[0] for c in own for w in getattr(c, kind))
                for n, own in found.items()
            }
            return ", ".join(f"{name} ({', '.join(own)})" for name, own in words.items())

        losses, gains = named("worse"), named("better")
        return (
            f"Regression in {losses}." if losses else "No regression."
        ) + f" Gains in {gains}." * bool(gains)

    def as_json(self) -> str:
        record = {"regressed": self.regressed, "summary": self.summary} | asdict(self)
        return json.dumps(record, indent=2)

    def table(self, base: str = "the base run", new: str = "the new one") -> TextTable:
        rows = [
            [
                Cell(change.algorithm),
                Cell(change.scenario),
                Cell(change.metric),
                *(
                    figure(ratio, _percent)
                    for ratio in (change.throughput, change.build, change.memory)
                ),
                *(
                    figure(change.scores.get(s), "{:+.4f}".format)
                    for s in ("recall", "accuracy", "r2")
                ),
                Cell(_verdict(change)),
            ]
            for change in self.changes
        ]
        columns = [
            "algorithm",
            "scenario",
            "metric",
            "throughput",
            "build",
            "memory",
            "recall",
            "accuracy",
            "R²",
            "verdict",
        ]
        caption = f"Change from {base} to {new}; throughput is at equal recall."
        return TextTable(columns, rows, caption).without_empty_columns()


def compare(
    base: Results, new: Results, tolerance: float | None = None, quality_only: bool = False
) -> Comparison:
    tolerance = TOLERANCE if tolerance is None else tolerance
    if not 0 <= tolerance < 1:
        raise InputError(f"--tolerance is a share from 0 to under 1, such as 0.15, not {tolerance}")
    successors = {_conditions(each): each for each in new.scenarios}
    if not successors.keys() & set(map(_conditions, base.scenarios)):
        there, here = (dict(_conditions(results.scenarios[0])) for results in (base, new))
        differences = [f"{n} ({there[n]} and {here[n]})" for n in there if there[n] != here[n]]
        raise InputError(f"the runs cannot be compared: they differ in {', '.join(differences)}")
    changes = []
    for before in base.scenarios:
        after, own = successors.get(_conditions(before), replace(before, jobs=[])), before.scenario
        words = own.dataset, f"{own.rows:,} rows", f"k={own.k}", *workload_words(own)
        words += "standardized" * own.standardized, f"{before.vote} vote" * (len(own.votes) > 1)
        name = ", ".join(filter(None, words)) * (len(base.scenarios) > 1)
        changes += [
            replace(each, scenario=name)
            for each in _changes(before, after, None if quality_only else tolerance)
        ]
    if not any(change.worse or change.throughput or change.scores for change in changes):
        raise InputError(f"no algorithm was measured in both {base.path} and {new.path}")
    return Comparison(changes, list(_notes(base, new)))


def _conditions(results: ScenarioResults) -> tuple[tuple[str, object], ...]:
    run, scenario = results.run, results.scenario
    own = {"data": f"hash {scenario.data_hash[:16]}", "k": scenario.k, "metric": scenario.metric}
    own |= {
        "filter or updates": scenario.workload_hash[:8] or None,
        "clients": scenario.clients,
        "vote": results.vote,
        "goal": (scenario.goal["score"], scenario.goal["target"]) if scenario.goal else None,
    }
    return tuple((own | {"threads": run.threads, "ties": run.ties}).items())


def _changes(
    base: ScenarioResults, new: ScenarioResults, tolerance: float | None
) -> Iterator[Change]:
    before, after = (
        grouped(points_of(results), lambda point: _key(point.row)) for results in (base, new)
    )
    new_rows = grouped(new.rows, _key)
    stopped = {(job.algorithm, job.metric) for job in new.unfinished_jobs}
    for key in sorted(before.keys() | new_rows.keys() | stopped):
        change = Change(*key, worse=_new_failures(base.rows, new_rows.get(key, [])))
        if key in stopped:
            change.worse.append("unfinished")
        if key in before and key in after:
            measure(change, before[key], after[key], tolerance)
        elif key in before and not change.worse:
            change.worse.append("missing from the new run")
        elif not change.worse:
            change.remarks.append("only in the new run" if key in after else "measured in neither")
        yield change


def _key(row: Row) -> tuple[str, str]:
    return row.algorithm, row.metric


def _new_failures(base: Sequence[Row], new: Sequence[Row]) -> list[str]:
    """A skip counts too if the algorithm used to run and now does not run at all."""
    known = {identity(row) for row in base if row.status not in ("ok", "skipped")}
    ran = {row.algorithm for row in base if row.status == "ok"}
    runs = any(row.status == "ok" for row in new)
    return list(
        dict.fromkeys(
            f"newly {'skipped' if row.status == 'skipped' else 'failing'}: {row.reason}"
            for row in new
            if row.status != "ok"
            and identity(row) not in known
            and (row.status != "skipped" or (row.algorithm in ran and not runs))
        )
    )


def _notes(base: Results, new: Results) -> Iterator[str]:
    before, after = (
        "; ".join(sorted({row.machine for row in results.rows if row.machine}))
        or results.run.machine.kind
        for results in (base, new)
    )
    if before != after:
        yield f"The machines differ: {before} against {after}."
    old, now = (
        {"seed": each.run.seed, **each.run.options, **each.run.versions} for each in (base, new)
    )
    if changed := [f"{n} {old[n]} to {now[n]}" for n in old if n in now and old[n] != now[n]]:
        yield f"Also changed: {', '.join(changed)}."
    for results in (base, new):
        if lacking := missing(results):
            yield f"{results.path} is unfinished: {lacking}."


def _percent(ratio: float) -> str:
    return f"{ratio - 1:+.1%}"


def _verdict(change: Change) -> str:
    words = "; ".join([*change.worse, *change.better, *change.remarks])
    return f"REGRESSION: {words}" if change.worse else words or "no change beyond noise"
