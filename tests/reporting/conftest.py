import pytest

from annbench.reporting import write_reports

NAMES = (
    "<script>alert(1)</script>",
    "a|b",
    "=1+1",
    "[red]*x*[/red] ![i](http://localhost/i) `y` \x1b[2J\n# z",
    "'\"); alert(1); ('",
)


@pytest.fixture(scope="session")
def awkward(make_run, tmp_path_factory):
    """A reported run in which every name looks like markup."""
    curves = {name: [(0.8, 900 * n), (0.99, 100 * n)] for n, name in enumerate(NAMES, 1)}
    results = make_run(
        tmp_path_factory.mktemp("awkward"),
        curves | {"brute-force": [(1, 50)]},
        classes=NAMES,
        dataset=NAMES[0],
        failures=[(f"{name}!", "failed", name) for name in NAMES],
    )
    write_reports(results)
    return results
