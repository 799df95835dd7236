"""Measure the speed targets with `annbench run`, and print them as a Markdown table.

    python benchmarks/make_sets.py SETS
    python benchmarks/targets.py SETS OUT

OUT gets one run folder for each set. A second call measures only what is missing. The strongest
peers run first, so Ctrl-C prints a table that is useful already, and says who is not in it yet.
"""

import argparse
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from target_inputs import GENERATED, REAL_SETS, Case
from target_table import BUILD, HEADER, Line, among, best, costs, race

from annbench.reporting.ranking import Point, points_of
from annbench.results import read_results

PARTS = ("exact", "kd-tree", "flann", "best", "threads", "untuned")
EXACT = 0.999
"""The recall that counts as exact: float32 peers may swap the odd near-tie."""

OUR_SEARCHES = ("brute-force", "kmeans-tree", "graph", "kd-forest")
OURS = (*OUR_SEARCHES, "cosine-knn", "kd-tree")
EXACT_PEERS = ("faiss-flat", "sklearn")
KD_PEERS = ("pykdtree", "scipy-kdtree")
STRONGEST_PEERS = ("symphonyqg", "lorann", "faiss-ivfpq", "scann", "faiss-flat")
FLANN_RIVALS = {"kd-forest": ("flann-kd", 15), "kmeans-tree": ("flann-kmeans", 40)}
FLANN = tuple(peer for peer, _ in FLANN_RIVALS.values())
OTHER_PEERS = ("faiss-hnsw", "hnswlib", "usearch", "annoy", "pynndescent")
PEERS = (*STRONGEST_PEERS, *OTHER_PEERS, *FLANN, "sklearn")
FLANN_SECONDS = 60
"""The limit on a FLANN setting. Where it ends a sweep, the table gives a lower bound."""


@dataclass(frozen=True)
class Step:
    """One `annbench run`."""

    case: Case
    algorithms: Sequence[str]
    options: Sequence[str] = ("--max-recall", "0.99")


@dataclass(frozen=True)
class Targets:
    out: Path
    parts: Sequence[str]
    sets: Sequence[str]

    def cases(self, part: str) -> list[Case]:
        cases = [Case(name) for name in REAL_SETS]
        if part == "kd-tree":
            cases = [Case("gaussian-3"), Case("gaussian-8")]
        elif part == "untuned":
            other_ks = [replace(case, k=k) for case in cases for k in (1, 100)]
            cases = [Case("heavy-tails"), Case("wide"), *other_ks, Case("sift", whole=True)]
        chosen = [case for case in cases if {case.source, case.name} & set(self.sets)]
        return (chosen if self.sets else cases) if part in self.parts else []

    def points(self, case: Case, algorithms: Sequence[str]) -> list[Point]:
        folder = self.out / case.name
        stored = (folder / "run.json").exists()
        return among(points_of(read_results(folder)), algorithms) if stored else []

    def steps(self) -> Iterator[Step]:
        """The most telling first. Each is made only once those before it have been run."""
        for case in self.cases("best"):
            yield Step(case, (*OUR_SEARCHES, *STRONGEST_PEERS))
        for case in self.cases("exact"):
            yield Step(case, ("brute-force", *EXACT_PEERS))
            yield Step(under_cosine(case), ("cosine-knn", *EXACT_PEERS))
        for case in self.cases("kd-tree"):
            yield Step(case, ("kd-tree", *KD_PEERS), options=())
        for case in self.cases("threads"):
            if not self.points(case, OUR_SEARCHES):
                yield Step(case, OUR_SEARCHES)
            if winner := best(self.points(case, OUR_SEARCHES), 0.95):
                yield Step(replace(case, threads=2), (winner.algorithm,), ("--max-recall", "0.95"))
        for case in self.cases("flann"):
            if "best" not in self.parts:
                yield Step(case, tuple(FLANN_RIVALS))
            yield Step(case, FLANN, ("--max-recall", "0.95", "--timeout", str(FLANN_SECONDS)))
        for case in self.cases("untuned"):
            yield Step(case, (*OUR_SEARCHES, *STRONGEST_PEERS))
        for peer in OTHER_PEERS:
            for case in (*self.cases("best"), *self.cases("untuned")):
                yield Step(case, (peer,))

    def lines(self) -> Iterator[Line]:
        for case in self.cases("exact"):
            wanted = 8 if case.source in ("mnist", "fashion") else 4
            for name, where in (("brute-force", case), ("cosine-knn", under_cosine(case))):
                ours, theirs = self.points(where, [name]), self.points(where, EXACT_PEERS)
                yield race("exact", case.name, wanted, ours, theirs, EXACT)
        for case in self.cases("kd-tree"):
            ours, theirs = self.points(case, ["kd-tree"]), self.points(case, KD_PEERS)
            ours = [point for point in ours if point.row.query_params["checks"] is None]
            yield race("exact k-d tree", case.name, 2, ours, theirs, 1)
        for case in self.cases("flann"):
            for name, (peer, wanted) in FLANN_RIVALS.items():
                ours, theirs = self.points(case, [name]), self.points(case, [peer])
                yield race("FLANN at 0.95", case.name, wanted, ours, theirs, 0.95)
        for part, wanted in (("best", 2), ("untuned", 1)):
            for case in self.cases(part):
                ours, theirs = self.points(case, OUR_SEARCHES), self.points(case, PEERS)
                yield (main := race(f"{part} at 0.95", case.name, wanted, ours, theirs, 0.95))
                yield race(f"{part} at 0.99", case.name, wanted, ours, theirs, 0.99)
                if part == "best":
                    yield from costs(main, ours, theirs)
        for case in self.cases("threads"):
            one = best(self.points(case, OUR_SEARCHES), 0.95)
            two = self.points(replace(case, threads=2), [one.algorithm]) if one else []
            same_build = [p for p in two if one and p.row.build_params == one.row.build_params]
            search = Line("two threads, search", case.name, 1.7, best(same_build, 0.95), one)
            yield replace(search, recall=0.95)
            yield replace(search, target="two threads, build", measure=BUILD)

    def gaps(self) -> Iterator[str]:
        for case in (*self.cases("best"), *self.cases("untuned")):
            measured = {point.algorithm for point in self.points(case, PEERS)}
            expected = (*STRONGEST_PEERS, *OTHER_PEERS)
            if missing := [peer for peer in expected if peer not in measured]:
                yield f"- Not measured on {case.name}: {', '.join(missing)}."


def under_cosine(case: Case) -> Case:
    return case if case.source == "wordnet" else replace(case, as_cosine=True)


def measure(targets: Targets, arguments: argparse.Namespace) -> None:
    done: set[tuple[Case, str]] = set()
    for step in targets.steps():
        chosen = set(step.algorithms) & set(arguments.algos or step.algorithms)
        names = [n for n in step.algorithms if n in chosen and (step.case, n) not in done]
        if not names:
            continue
        done |= {(step.case, name) for name in names}
        command = [sys.executable, "-m", "annbench", "run", "--algos", ",".join(names)]
        command += step.case.options(arguments.data, targets.out, arguments.rows)
        command += [*step.options, *(["--again"] if arguments.again else [])]
        print(f"== {step.case.name}: {', '.join(names)}", file=sys.stderr)
        if subprocess.run(command, stdout=sys.stderr).returncode not in (0, 1):
            print(f"== {step.case.name} did not run; its lines stay open", file=sys.stderr)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    groups = {"ours": OURS, "strongest": STRONGEST_PEERS}
    untuned = [case.name for case in Targets(Path(), PARTS, ()).cases("untuned")]
    sets = dict.fromkeys((*REAL_SETS, *GENERATED, *untuned))
    algorithms = (*groups, *OURS, *PEERS, *KD_PEERS)
    add = parser.add_argument
    add("data", type=Path, help="the folder of mnist, fashion, wordnet and sift.hdf5")
    add("out", type=Path, help="the folder for the runs")
    add("--parts", nargs="+", choices=PARTS, default=PARTS[:-1], help="default: all but untuned")
    add("--sets", nargs="+", choices=sets, default=(), metavar="SET", help=", ".join(sets))
    add("--algos", nargs="+", choices=algorithms, metavar="NAME", help=", ".join(algorithms))
    add("--again", action="store_true", help="measure --algos anew; by default, ours")
    add("--rows", type=int, help="cut every set to this many rows, for a trial")
    add("--table", action="store_true", help="measure nothing; print what OUT holds")
    arguments = parser.parse_args()
    chosen = arguments.algos or (["ours"] if arguments.again else [])
    arguments.algos = [name for each in chosen for name in groups.get(each, (each,))]
    targets = Targets(arguments.out, arguments.parts, arguments.sets)
    sources = {case.source for part in PARTS for case in targets.cases(part)}
    if not sources:
        parser.error("none of these sets belongs to these parts")
    for source in () if arguments.table else sorted(sources - set(GENERATED)):
        if not (path := arguments.data / f"{source}.hdf5").is_file():
            parser.error(f"{path} is missing; benchmarks/make_sets.py makes it")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    targets = Targets(arguments.out, arguments.parts, arguments.sets)
    if not arguments.table:
        with suppress(KeyboardInterrupt):
            measure(targets, arguments)
    print(HEADER, *targets.lines(), "", *targets.gaps(), sep="\n")


if __name__ == "__main__":
    main()
