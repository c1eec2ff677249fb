import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gridsieve.config.topology import Indicator, Topology
from gridsieve.errors import InputError

HEADER = "device,substation,bus,feeder,parent,transformer\n"
NETWORK = """\
Left,North,I,L1, head ,T1
Head,North,I,L1,,T1
Right,North,I,L1,Head,T1
Other,North,II,L2,-,
Far,South,I,L1,,T9
"""


@pytest.fixture
def load(tmp_path):
    def load(rows, header=HEADER, encoding="utf-8"):
        path = tmp_path / "topology.csv"
        path.write_text(header + rows, encoding=encoding)
        return Topology.load(path)

    return load


def test_an_indicator_is_found_whatever_its_case_and_padding(load):
    topology = load(NETWORK)
    assert topology.find(" LEFT ") == Indicator("Left", "North", "I", "L1", "Head", "T1")
    assert topology.find("other") == Indicator("Other", "North", "II", "L2", None, None)
    assert topology.find("absent") is None


def test_chinese_headers_are_understood(load):
    topology = load("城东变,I母,城东线,1001,无\n", "变电站,母线,线路名称,设备编号,上级设备\n", "gbk")
    assert list(topology) == [Indicator("1001", "城东变", "I母", "城东线", None, None)]


def test_full_width_and_composed_spellings_are_one_name(load):
    topology = load("F1,Süd,II,L,,\nF2,Su\u0308d,Ⅱ,L,Ｆ１,\n")
    assert topology.find("F2").parent == "F1"
    assert topology.only_bus("SÜD") == "süd/ii"


def test_buses_of_one_name_in_two_substations_differ(load):
    topology = load(NETWORK + "X,a/b,c,L,,\nY,a,b/c,L,,\n")
    keys = [topology.bus_key(indicator) for indicator in topology]
    assert keys == ["north/i", "north/i", "north/i", "north/ii", "south/i", "a%2fb/c", "a/b/c"]


def test_only_a_substation_with_one_bus_has_an_only_bus(load):
    topology = load(NETWORK)
    assert [topology.only_bus(name) for name in (" SOUTH", "North", "West")] == ["south/i", None, None]


def test_a_path_climbs_to_the_head_even_after_pickling(load):
    topology = pickle.loads(pickle.dumps(load(NETWORK)))
    assert [device.casefold() for device in topology.path("LEFT ")] == ["left", "head"]
    assert topology.path("absent") == []


@given(st.lists(st.integers(0, 99), min_size=1, max_size=20))
def test_a_bus_lists_each_device_after_those_on_its_path(choices):
    indicators, paths = [], {-1: set()}
    for device, choice in enumerate(choices):
        parent = choice % (device + 1) - 1
        paths[device] = paths[parent] | {device}
        indicators.append(Indicator(str(device), "S", "I", "L", str(parent) if parent >= 0 else None))
    topology = Topology(reversed(indicators))
    listed = set()
    for indicator in topology.bus_of("0"):
        listed.add(int(indicator.device))
        assert set(map(int, topology.path(indicator.device))) == paths[int(indicator.device)] <= listed
    assert len(listed) == len(choices)


def test_a_very_long_feeder_needs_no_recursion():
    topology = Topology(Indicator(str(n), "S", "I", "L", str(n - 1) if n else None) for n in range(5000))
    assert len(pickle.loads(pickle.dumps(topology)).path("4999")) == 5000


def test_a_repeated_row_is_harmless(load):
    assert len(load(NETWORK + "FAR,south,I,L1,,T9\n")) == 5


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("C,S,I,L,A,\nA,S,I,L,B,\nB,S,I,L,A,\n", "row 3: the parents form a loop: A -> B -> A"),
        ("A,S,I,L,A,\n", "row 2: the parents form a loop: A -> A"),
        ("\nA,S,I,L,Z,\n", "row 3: the parent 'Z' of 'A' is not a listed device"),
        ("A,S,I,L,,\nB,S,II,L,A,\n", r"row 3: 'B' is on bus 'II' .* parent 'A' \(row 2\) is on bus 'I'"),
        ("A,S,I,L,,\nB,T,I,L,A,\n", "row 3: 'B' is on bus 'I' of 'T'"),
        ("A,S,I,L,,\na,S,I,M,,\n", "row 3: 'a' is also in row 2, with another feeder"),
        (",S,I,L,,\n", "row 2: the device is empty"),
        ("A,S,,L,,\n", "row 2: the bus is empty"),
        ("", "no indicators"),
    ],
)
def test_an_impossible_network_is_refused_by_row(load, rows, message):
    with pytest.raises(InputError, match=rf"topology\.csv. {message}"):
        load(rows)
