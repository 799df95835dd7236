"""Describing the machine, the software and the data of a run."""

import platform
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from annbench._util.machine import total_memory, usable_cores
from annbench.options import Options
from annbench.results.records import Machine, Run
from annbench.workloads import Scenario

LIBRARIES = ("annbench", "numpy", "numba", "scipy", "scikit-learn")


def this_machine() -> Machine:
    cpuinfo = Path("/proc/cpuinfo")
    model = cpuinfo.exists() and re.search(r"model name\s*: (.+)", cpuinfo.read_text())
    return Machine(
        host=platform.node(),
        cpu=model[1].strip() if model else platform.processor() or platform.machine(),
        cores=usable_cores(),
        memory_gib=round(total_memory() / 2**30),
        system=f"{platform.system()} {platform.machine()}",
    )


def library_versions() -> dict[str, str]:
    """Python and the libraries that any job's figures may depend on."""
    return {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}


def describe_run(options: Options, scenarios: Sequence[Scenario], command: str) -> Run:
    return Run(
        threads=options.threads,
        seed=options.seed,
        ties=options.ties,
        machine=this_machine(),
        versions=library_versions(),
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        options={"shards": options.shards} if options.shards else {},
        commands=(command,),
        scenarios=scenarios,
    )
