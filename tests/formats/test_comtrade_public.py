"""Files that real devices wrote, with the `comtrade` package as the oracle."""

from datetime import UTC

import comtrade
import numpy as np
import pytest
from numpy.testing import assert_allclose

from gridsieve.formats.comtrade import roles, waveforms
from gridsieve.formats.sources import find_sources, read_sources

ORACLE_OPTIONS = {
    "encoding": "latin-1",
    "use_numpy_arrays": True,
    "use_double_precision": True,
    "ignore_warnings": True,
}


def read(path):
    [upload] = read_sources(find_sources([path]))
    return upload.recording()


def test_every_vendor_file_that_has_its_data_opens(public_data):
    uploads = list(read_sources(find_sources([public_data / "comtrade"])))
    assert [upload.problem[:8] for upload in uploads if upload.problem] == ["unpaired"] * 4
    assert len([upload.recording() for upload in uploads if not upload.problem]) == 27


@pytest.mark.parametrize(
    ("folder", "count"), [("comtrade", 24), ("field-recordings", 131), ("tree-contact", 17)]
)
def test_values_and_clocks_agree_with_the_comtrade_package(public_data, folder, count):
    compared = 0
    for upload in read_sources(find_sources([public_data / folder])):
        if upload.problem:
            continue
        ours = upload.recording()
        try:
            theirs = comtrade.load(str(public_data / folder / upload.name), **ORACLE_OPTIONS)
        except ValueError:  # a few files are beyond the package; `count` says how many must not be
            continue
        for our_row, their_row, channel in zip(
            ours.values, theirs.analog, theirs.cfg.analog_channels, strict=True
        ):
            shared = min(len(our_row), len(their_row))
            tolerance = 1e-6 * (np.abs(their_row).max() + abs(channel.b))
            assert_allclose(our_row[:shared], their_row[:shared], atol=tolerance, err_msg=upload.name)
        if theirs.start_timestamp.year > 1970:  # the package takes a two-digit year literally
            local_s = ours.start_us / 1e6 + (ours.utc_offset_s or 0)
            assert local_s == pytest.approx(theirs.start_timestamp.replace(tzinfo=UTC).timestamp(), abs=1e-5)
        compared += 1
    assert compared >= count


@pytest.mark.parametrize(
    ("name", "station", "circuits", "first_roles"),
    [
        ("comtradehandler/Comtrade1.cfg", "Nippon Steel Oita", 2, "Ia Ib Ic I0 I0 Ua Ub Uc U0"),
        ("go-comtrade/test2.cfg", "南自线路保护PSL603", 1, "Ia Ib Ic I0 Ua Ub Uc U0 -"),
        ("ieeecomtrade/keating_1999.CFG", "4_Victoria_Keating.main_7650", 1, "Ia Ib Ic - Ua Ub Uc -"),
        ("nazir/test.cfg", "СИРИУС-2-Л", 1, "Ia Ib Ic I0"),
        ("python-comtrade/sample_iso8859-1.cfg", "Estação de Medição", 1, "Ia Ib Ic I0"),
        ("relaylab/motor_start.cfg", "ЛПДС Лысьва/ МНА 8000 кВт", 2, "Uab Ubc Ia Ib Ic Ia Ib Ic I0"),
        ("rust-comtrade/real_1999_bin.cfg", "Relay 1", 1, "Ia Ib Ic I0 I0 Ua Ub Uc -"),
        ("wisp/2.cfg", "Неизвестный регистратор", 11, "Ua Ub Uc U0 Ua Ub Uc U0"),
        ("wisp/4.CFG", "OPG_141204_070148813.CFG", 1, "Ia Ib Ic Uab Ubc U0"),
        ("wisp/5.cfg", "STATION_NAME", 1, "Ia Ib Ic -"),
    ],
)
def test_vendors_names_are_understood(public_data, name, station, circuits, first_roles):
    recording = read(public_data / "comtrade" / name)
    assert recording.station == station
    assert " ".join(role or "-" for role in roles(recording)).startswith(first_roles)
    assert len(waveforms(recording)) == circuits
