import os
import pickle
import zipfile

import pytest
from numpy.testing import assert_array_equal

from gridsieve.errors import InputError
from gridsieve.formats.comtrade import limits, read_cff, to_cff
from gridsieve.formats.sources import fetched_ahead, find_sources, read_sources


@pytest.fixture
def files(pair):
    cfg, dat = pair(encoding="BINARY")
    return {"b.cfg": cfg, "B.DAT": dat, "sub/a.CFF": to_cff(cfg, dat)}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def pack(path, files, method=zipfile.ZIP_DEFLATED):
    path.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def outcomes(*paths):
    """Each source's number of samples, or the reason why it has none."""
    found = {}
    for upload in read_sources(fetched_ahead(find_sources(paths))):
        try:
            found[upload.name] = upload.recording().samples
        except InputError as error:
            found[upload.name] = str(error)
    return found


def test_folders_and_the_archives_in_them_are_read_in_name_order(tmp_path, files, expected):
    others = dict.fromkeys(["labels.csv", "b.hdr", "._b.cfg", "__MACOSX/._a.cff"], b"x")
    pack(write(tmp_path, files | others) / "sub/day.zip", files | others)
    found = pickle.loads(pickle.dumps(find_sources([tmp_path])))
    assert [each.name for each in found] == [
        "b.cfg",
        "sub/a.CFF",
        "sub/day.zip/b.cfg",
        "sub/day.zip/sub/a.CFF",
    ]
    for upload in list(read_sources(found)):
        assert_array_equal(upload.recording().values, expected)
        assert read_cff(upload.cff()) == upload.recording()


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_names_are_relative_to_an_archive_that_is_given_itself(tmp_path, files, method):
    assert outcomes(pack(tmp_path / "day.zip", files, method)) == {"b.cfg": 100, "sub/a.CFF": 100}


@pytest.mark.parametrize("given", [["b.cfg"], ["B.DAT"], ["B.DAT", "b.cfg", "labels.csv"]])
def test_either_file_of_a_pair_names_the_one_recording(tmp_path, files, given):
    write(tmp_path, files | {"labels.csv": b""})
    assert outcomes(*(tmp_path / name for name in given)) == {"b.cfg": 100}


def test_overlapping_paths_give_each_recording_once(tmp_path, files):
    write(tmp_path, files)
    assert outcomes(tmp_path / "sub", tmp_path, tmp_path / "b.cfg") == {"b.cfg": 100, "sub/a.CFF": 100}


def test_only_colliding_names_get_their_path_in_front_in_any_order(tmp_path, files):
    one = write(tmp_path / "one", files)
    two = write(tmp_path / "two", {"sub/a.CFF": files["sub/a.CFF"]})
    assert find_sources([one, two]) == find_sources([two, one])
    assert set(outcomes(one, two)) == {"b.cfg", f"{one}/sub/a.CFF", f"{two}/sub/a.CFF"}


def test_a_name_that_is_not_utf8_is_escaped(tmp_path, files):
    write(tmp_path, {os.fsdecode(b"\xb1\xe4.cff"): files["sub/a.CFF"]})
    assert outcomes(tmp_path) == {"\\xb1\\xe4.cff": 100}


def test_a_pair_is_received_when_its_later_file_was_written(tmp_path, files):
    write(tmp_path, files)
    os.utime(tmp_path / "b.cfg", (5, 5))
    os.utime(tmp_path / "B.DAT", (7, 7))
    assert next(read_sources(find_sources([tmp_path]))).received_us == 7_000_000


def test_each_bad_input_names_its_cause_and_the_rest_is_read(tmp_path, files):
    bad = {"c.cfg": b"x", "d.dat": b"x", "e.cff": b"", "f.zip": b"PK", "g.cfg": files["b.cfg"], "g.dat": b""}
    assert outcomes(write(tmp_path, files | bad)) == {
        "b.cfg": 100,
        "c.cfg": "unpaired: the .cfg has no .dat beside it",
        "d.dat": "unpaired: the .dat has no .cfg beside it",
        "e.cff": "the file is empty",
        "f.zip": "the zip archive is corrupt or truncated: File is not a zip file",
        "g.cfg": "the data is empty",
        "sub/a.CFF": 100,
    }


def test_a_bomb_and_a_damaged_member_do_not_spoil_their_archive(tmp_path, files):
    path = pack(tmp_path / "day.zip", files | {"bomb.cff": bytes(2**22)})
    content = bytearray(path.read_bytes())
    content[60] ^= 0xFF
    path.write_bytes(content)
    found = outcomes(path)
    assert "corrupt in its zip archive" in found["b.cfg"]
    assert "zip bomb" in found["bomb.cff"]
    assert found["sub/a.CFF"] == 100


def test_an_oversized_file_or_member_is_refused(tmp_path, files, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1000)
    pack(write(tmp_path, files) / "day.zip", files)
    assert [cause[:15] for cause in outcomes(tmp_path).values()] == ["it is too large"] * 4


def test_link_loops_and_named_pipes_do_not_hang(tmp_path, files):
    write(tmp_path, files)
    (tmp_path / "sub/loop").symlink_to(tmp_path)
    (tmp_path / "self.cff").symlink_to("self.cff")
    os.mkfifo(tmp_path / "pipe.cff")
    os.mkfifo(tmp_path / "pipe.zip")
    found = outcomes(tmp_path)
    assert list(found) == ["b.cfg", "pipe.cff", "pipe.zip", "self.cff", "sub/a.CFF"]
    assert found["pipe.cff"] == "it is not a regular file"


def test_a_file_that_vanishes_after_it_was_found_is_unreadable(tmp_path, files):
    found = find_sources([write(tmp_path, files)])
    (tmp_path / "B.DAT").unlink()
    with pytest.raises(InputError, match="cannot be read: No such file"):
        next(read_sources(found)).recording()


@pytest.mark.parametrize("count", [0, 1, 64, 65, 200])
def test_fetching_ahead_gives_each_source_once_and_in_order(tmp_path, count):
    sources = find_sources([write(tmp_path, {f"{at}.cff": b"" for at in range(count)})])
    assert list(fetched_ahead(sources)) == sources


def test_a_path_that_does_not_exist_is_an_error(tmp_path):
    with pytest.raises(InputError, match="nowhere does not exist"):
        find_sources([tmp_path / "nowhere"])


@pytest.mark.parametrize(
    ("name", "codec"),
    [("北郊变电站/故障.cff", "gbk"), ("ПС Северная/авария.cff", "cp866"), ("Süd/Störung.cff", "utf-8")],
)
def test_names_in_an_archive_are_read_in_the_code_page_of_its_maker(tmp_path, files, name, codec):
    spelling = name.encode(codec)
    stand_in = "x" * len(spelling)
    path = pack(tmp_path / "day.zip", {stand_in: files["sub/a.CFF"]})
    path.write_bytes(path.read_bytes().replace(stand_in.encode(), spelling))
    assert outcomes(path) == {name: 100}


def test_an_archive_whose_members_share_their_bytes_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "day.zip", "w") as archive:
        archive.writestr("a.cff", bytes(100_000))
        archive.filelist *= 50
    assert outcomes(tmp_path / "day.zip") == {
        "day.zip": "refused as a zip bomb: its members share the same bytes"
    }
