import pytest

from gridsieve.dashboard.report import write_report
from gridsieve.streams.local import replay
from tests.dashboard.browsing import Dashboard, chromium, tab


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    with tab(browser) as opened:
        yield opened


@pytest.fixture(scope="session")
def replayed(day, tmp_path_factory):
    """The simulated day's result, and the folder that holds it and its report."""
    folder = tmp_path_factory.mktemp("replayed")
    result = replay(
        day / "recordings", folder, topology=day / "topology.csv", dga=day / "dga.csv", pd=day / "pd"
    )
    write_report(result, folder)
    return result, folder


@pytest.fixture(scope="session")
def served(replayed):
    with Dashboard(replayed[1]) as dashboard:
        yield dashboard
