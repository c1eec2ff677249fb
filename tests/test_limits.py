"""Oversized input is refused by a process that has too little memory and time to do anything else."""

import os
import resource
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from gridsieve.formats import archives
from gridsieve.formats.comtrade import limits

MEMORY_BYTES, CPU_S = 1 << 30, 6
DOCS = Path(__file__).parents[1] / "docs"
RECORDING = """
from gridsieve.formats.comtrade import waveforms
from gridsieve.formats.sources import find_sources, read_sources
for upload in read_sources(find_sources([path])): waveforms(upload.recording())
"""
TOPOLOGY = "from gridsieve.config.topology import Topology; Topology.load(path)"
GASES = "from gridsieve.formats.gases import read_gas_table; read_gas_table(path)"
PATTERN = "from gridsieve.formats.pd import load_pattern; load_pattern(path)"
SETTINGS = "from gridsieve.config.settings import load_settings; load_settings(path, {})"
MESSAGE = """
from gridsieve.streams.live import broker, wire
record = broker.Record(0, 0, 0, None, path.read_bytes(), {})
"""


def capped(code, path):
    """The cause for which the code refuses `path`, or "" if it does not."""

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_S, CPU_S))

    program = (
        "import sys, pathlib, gridsieve.errors\n"
        "try: exec(sys.argv[1], {'path': pathlib.Path(sys.argv[2])})\n"
        "except gridsieve.errors.InputError as error: print(error)"
    )
    env = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # Each thread reserves memory.
    command = [sys.executable, "-c", program, code, path]
    done = subprocess.run(command, env=env, preexec_fn=cap, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def cff(data, encoding="BINARY", rates="1\n4000,10", channels=("Ua,A,,V", "Ub,B,,V", "Uc,C,,V")):
    lines = "".join(f"1,{channel},1,0,0,-1,1,1,1,P\n" for channel in channels)
    clock = "01/01/2020,00:00:00\n"
    header = f"S,D,1999\n{len(channels)},{len(channels)}A,0D\n{lines}50\n{rates}\n{clock * 2}{encoding}\n"
    return f"--- file type: CFG ---\n{header}--- file type: DAT {encoding} ---\n".encode() + data


@pytest.mark.parametrize(
    ("name", "code", "cause"),
    [
        ("a.cff", RECORDING, "too large"),
        ("a.zip", RECORDING, "corrupt"),
        ("topology.csv", TOPOLOGY, "at most"),
        ("gases.csv", GASES, "at most"),
        ("pattern.csv", PATTERN, "at most"),
        ("settings.toml", SETTINGS, "at most"),
    ],
    ids=["recording", "archive", "topology", "gases", "pattern", "settings"],
)
def test_a_file_of_4_gb_is_refused(tmp_path, name, code, cause):
    with (tmp_path / name).open("wb") as file:
        file.truncate(4 << 30)
    assert cause in capped(code, tmp_path / name)


FEEDERS = [f"I{phase} F{number},{phase},,A" for number in range(50) for phase in "AC"]
SWELLING = {
    "claimed samples": (RECORDING, lambda: cff(bytes(14), rates="1\n4000,4000000000"), "the limit"),
    "endless row": (RECORDING, lambda: cff(b"1,0,1,1,1" + b"," * (8 << 20) + b"1", "ASCII"), "the limit"),
    "upsampled circuits": (
        RECORDING,
        lambda: cff(bytes(208 * 90_000), rates="2\n1e5,4000\n400,90000", channels=FEEDERS),
        "the limit",
    ),
    "table rows": (
        TOPOLOGY,
        lambda: b"device,substation,bus,feeder,parent\n" + b"a\n" * (2 << 20),
        "at most",
    ),
    "table columns": (TOPOLOGY, lambda: b"a," * (20 << 20), "at most"),
    "recording message": (
        MESSAGE + "wire.upload_of(record, 1 << 20).recording()",
        lambda: bytes(2 << 20),
        "too large",
    ),
    "PD message": (MESSAGE + "wire.measurement_of(record, 1 << 20)", lambda: bytes(2 << 20), "too large"),
    "nested message": (
        MESSAGE + "wire.features_of(record)",
        lambda: b"\x81\xa1x" + b"\x91" * 10**6,
        "not a batch",
    ),
}


@pytest.mark.parametrize(("code", "content", "cause"), SWELLING.values(), ids=SWELLING)
def test_input_that_would_swell_is_refused(tmp_path, code, content, cause):
    path = tmp_path / ("a.cff" if code == RECORDING else "a.csv")
    path.write_bytes(content())
    assert cause in capped(code, path)


def test_a_zip_bomb_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.cff", bytes(20 << 20))
    assert "zip bomb" in capped(RECORDING, tmp_path / "a.zip")


def test_a_few_padded_rows_do_not_widen_the_others(tmp_path):
    padded = b"1,1,1,1,1" + b"," * 500_000 + b"\n"
    damaged = b"".join(b"1" + b"," * (5 + number % 400) + b"\n" for number in range(4000))
    (tmp_path / "a.cff").write_bytes(cff(padded * 12 + damaged + padded, "ASCII"))
    assert capped(RECORDING, tmp_path / "a.cff") == ""


def test_a_padded_header_does_not_widen_a_table(tmp_path):
    (tmp_path / "a.csv").write_bytes(
        b"H2,CH4,C2H6,C2H4,C2H2" + b"," * 16_000 + b"\n" + b"1,1,1,1,1\n" * 10_000
    )
    assert capped(GASES, tmp_path / "a.csv") == ""


def test_the_manual_states_the_limits_of_a_recording():
    stated = (DOCS / "recordings.md").read_text().partition("## Limits")[2]
    for limit in (
        *(
            f"{size >> 20} MiB"
            for size in (limits.MAX_FILE_BYTES, limits.MAX_HEADER_BYTES, limits.MAX_ROW_BYTES)
        ),
        *(
            f"{count // 10**6} million"
            for count in (limits.MAX_SAMPLES, limits.MAX_VALUES, limits.MAX_WAVEFORM_VALUES)
        ),
        f"{limits.MAX_ANALOG_CHANNELS:,} analog and {limits.MAX_STATUS_CHANNELS:,} status",
        f"{limits.MAX_LINE_CHARACTERS:,} characters",
        f"{archives.MAX_COMPRESSION_RATIO} to 1",
    ):
        assert limit in stated
