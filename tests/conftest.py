from pathlib import Path

import pytest
from hypothesis import settings

from gridsieve.simulation.day import DayPlan, write_day

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--faults", type=int, default=6, help="how many faults the live fault test injects")


@pytest.fixture(scope="session")
def public_data():
    """The folder of public recordings, which is kept beside the checkout and not in it."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data is not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def day(tmp_path_factory):
    """A small simulated day, from networks that the shipped model was not trained on."""
    folder = tmp_path_factory.mktemp("day")
    write_day(DayPlan(seed=11, faults=30), folder)
    return folder
