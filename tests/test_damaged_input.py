"""Every parser, given seeded damage to a sound input: it reads it or raises InputError, and nothing else.

GRIDSIEVE_TEST_ROUNDS=20000 searches further than CI has time for.
"""

import io
import os
import random
import re
import zipfile
from contextlib import suppress
from functools import partial

import msgspec
import numpy as np
import openpyxl
import pytest

from gridsieve.config.settings import load_settings
from gridsieve.config.topology import Topology
from gridsieve.errors import InputError
from gridsieve.formats.comtrade import read_cff, to_cff, waveforms, write_pair
from gridsieve.formats.gases import read_gas_table
from gridsieve.formats.labels import read_labels
from gridsieve.formats.pd import read_pattern
from gridsieve.formats.sources import find_sources, read_sources
from gridsieve.streams.live import wire
from gridsieve.streams.live.broker import Record
from gridsieve.workers.diagnoses import Diagnosis
from gridsieve.workers.encoder import Encoder
from gridsieve.workers.messages import Event
from tests.scenes import GRID, MODEL, Scene, clean, upload

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

ROUNDS = int(os.environ.get("GRIDSIEVE_TEST_ROUNDS", "100"))
TOKENS = [
    *(b"", b"0", b"-1", b"1e999", b"1e308", b"-1e308", b"1e-320", b"nan", b"inf", b"9" * 30, b"9" * 5000),
    *(b"1,5", b"1.234", b"x", b".", b"..", b"/", b'"', b"'", b",", b";", b"\t", b"\n", b"\r", b"\0", b"\xff"),
    *(
        b"[" * 2000,
        b"{}",
        b"null",
        b"true",
        b"\\ud800",
        b"0001-01-01T00:00+14:00",
        b"9999-12-31",
        b"31/02/24",
    ),
    *(text.encode() for text in ("²", "٣", "变", "\u2028", "−", "\ufeff")),
]
TOPOLOGY = "device,substation,bus,feeder,parent\na1,north,I,a,\na2,north,I,a,a1\nb1,north,II,b,\n"
GASES = """transformer,date,H2 (ppm),CH4,C2H6,C2H4,C2H2,CO,age
T1,2026-01-15,120,45.5,12,30,<1,300,12
T1,15/03/2026 09:30,150,60,14,41,ND,310,12
"""
SETTINGS = '[cleaner]\nclock_tolerance_s = 12.5\n[kafka]\npartitions = 8\n[channels]\n"CH 1" = "Ua"\n'
SAMPLE = '{"transformer":"T1","time":"2026-06-01","gases":{"H2":9,"CH4":2,"C2H6":1,"C2H4":1,"C2H2":0}}'


def damaged(content, seed):
    """Replaces whole fields, which reaches far into a parser, and bytes, and cuts and repeats stretches."""
    rng = random.Random(seed)
    for _ in range(rng.randint(1, 3)):
        at, way = int(len(content) * rng.random() ** rng.choice((1, 3))), rng.random()
        if way < 0.5:
            parts = re.split(rb'([,;\n=:"])', content)
            parts[2 * len(re.findall(rb'[,;\n=:"]', content[:at]))] = rng.choice(TOKENS)
            content = b"".join(parts)
        elif way < 0.8:
            content = content[:at] + rng.choice((rng.randbytes(1), b"\xff", b"\0")) + content[at + 1 :]
        elif way < 0.95:
            content = content[:at] + content[max(0, at + rng.randint(-60, 60)) :]
        else:
            content = content[:at]
    return content


def recording(encoding):
    names = {"station": "S", "device": "D", "start_us": 10**15, "trigger_us": 10**15}
    return to_cff(*write_pair(Scene(rate_hz=800, cycles=2).waveform(), encoding=encoding, **names))


def archive():
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as file:
        for name in ("a.cff", "变/b.cff"):
            file.writestr(zipfile.ZipInfo(name), recording("BINARY"), zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def workbook():
    book = openpyxl.Workbook()
    for line in TOPOLOGY.split():
        book.active.append(line.split(","))
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def numbers(title, shape, highest):
    rows = np.random.default_rng(0).integers(0, highest, shape)
    return title + "".join(",".join(map(str, row)) + "\n" for row in rows)


def features():
    found = Encoder(MODEL, GRID, {}).step([upload(Scene().earth(beyond=True))])
    return next(wire.feature_letters(found, 0, 1)).value


def diagnosis():
    about = {"id": "1", "transformer": "T1", "time": "2026-06-01", "source": "s", "summary": "Arcing"}
    return msgspec.json.encode(Diagnosis(kind="dga", label="D2", dangerous=True, gases={"H2": 9}, **about))


def open_recording(path):
    for waveform in waveforms(read_cff(path.read_bytes())):
        assert not np.isinf(waveform.samples).any()


def open_archive(path):
    for one in read_sources(find_sources([path])):
        assert one.problem or one.contents == (SOUND_MEMBER,)


def open_pattern(path):
    counts = read_pattern(path.read_bytes(), path.name).counts
    assert np.isfinite(counts).all()
    assert counts.min() >= 0


def open_gases(path):
    for row in read_gas_table(path).samples:
        assert all(0 <= value < np.inf for value in row.ppm.values())


def open_message(decode, path):
    with suppress(wire.OtherFormat):
        decode(Record(0, 0, 0, b"key", path.read_bytes(), {}))


def open_headers(path):
    """What a producer may put in a message's key and headers."""
    key, *values = path.read_bytes().split(b",")
    names = ("source", "received-us", "time", "dead-letter-topic", "dead-letter-partition")
    record = Record(0, 0, 0, key, b"", dict(zip(names, values, strict=False)))
    assert 0 <= wire.upload_of(record, 100).received_us < 2**63
    wire.measurement_of(record, 100)
    wire.dead_letter("recordings", record, "a cause")
    wire.revived(record, 4)


SOUND_MEMBER = recording("BINARY")
PARSERS = {
    "ascii.cff": (lambda: recording("ASCII"), open_recording),
    "semicolons.cff": (lambda: recording("ASCII").replace(b",", b";"), open_recording),
    "float.cff": (lambda: recording("FLOAT32"), open_recording),
    "day.zip": (archive, open_archive),
    "topology.csv": (lambda: TOPOLOGY, Topology.load),
    "topology.xlsx": (workbook, Topology.load),
    "labels.csv": (
        lambda: "file,label\nx/a.cfg,fault\nb,junk\n",
        partial(read_labels, sources=["x/a.cfg", "b.cff"]),
    ),
    "settings.toml": (lambda: SETTINGS, partial(load_settings, environ={})),
    "gases.csv": (lambda: GASES, open_gases),
    "pulses.csv": (lambda: numbers("time: 2026-06-01\nphase,amplitude (dBm)\n", (25, 2), 360), open_pattern),
    "prpd.csv": (lambda: numbers("layout: PRPD\n", (6, 12), 9), open_pattern),
    "matrix.csv": (lambda: numbers("", (6, 12), 90), open_pattern),
    "features": (features, partial(open_message, wire.features_of)),
    "event": (
        lambda: msgspec.json.encode(clean([upload(Scene().earth(beyond=True))]).events[0]),
        partial(open_message, partial(wire.message_of, kind=Event)),
    ),
    "diagnosis": (diagnosis, partial(open_message, partial(wire.message_of, kind=Diagnosis))),
    "sample": (lambda: SAMPLE, partial(open_message, wire.sample_of)),
    "headers": (lambda: "a1,x.cff,1781524800000000,2026-06-01,features,3", open_headers),
}


def sound_input(name):
    content = PARSERS[name][0]()
    return content.encode() if isinstance(content, str) else content


@pytest.mark.parametrize("name", PARSERS)
def test_damaged_input_is_read_or_refused_with_an_input_error(tmp_path, name):
    path, sound, read = tmp_path / name, sound_input(name), PARSERS[name][1]
    path.write_bytes(sound)
    read(path)
    for seed in range(ROUNDS):
        path.write_bytes(damaged(sound, seed))
        with suppress(InputError):
            read(path)
