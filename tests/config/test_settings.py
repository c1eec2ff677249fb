import pytest

from gridsieve.config.settings import CleanerSettings, Settings, load_settings
from gridsieve.errors import InputError


@pytest.fixture
def toml(tmp_path):
    def write(text, encoding="utf-8"):
        path = tmp_path / "settings.toml"
        path.write_text(text, encoding=encoding)
        return path

    return write


def test_the_defaults_need_no_file():
    assert load_settings(environ={"GRIDSIEVE_OTHER": "1"}) == Settings({}, CleanerSettings(10, 300))


def test_the_environment_overrides_the_file_key_by_key(toml):
    path = toml("[cleaner]\nclock_tolerance_s = 4\nrestrike_window_s = 60\n[channels]\nV1 = 'Ua'")
    environ = {"GRIDSIEVE_CLEANER__RESTRIKE_WINDOW_S": "90.5", "GRIDSIEVE_CHANNELS__V2": "ub"}
    assert load_settings(path, environ) == Settings({"V1": "Ua", "V2": "Ub"}, CleanerSettings(4, 90.5))


def test_the_environment_names_the_file_unless_one_is_given(toml):
    path = toml("cleaner.clock_tolerance_s = 4")
    assert load_settings(None, {"GRIDSIEVE_CONFIG": str(path)}).cleaner.clock_tolerance_s == 4
    assert load_settings(path, {"GRIDSIEVE_CONFIG": "absent"}).cleaner.clock_tolerance_s == 4


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_by_notepad_opens(toml, encoding):
    assert load_settings(toml('[channels]\r\n"A相电场" = "Ua"', encoding), {}).channels == {"A相电场": "Ua"}


def test_an_empty_file_gives_the_defaults(toml):
    assert load_settings(toml(""), {}) == Settings()


@pytest.mark.parametrize("value", ["0", "-1", "nan", "inf", "99999"])
def test_a_time_must_be_positive_and_bounded(toml, value):
    with pytest.raises(InputError, match=r"settings\.toml.*cleaner\.clock_tolerance_s"):
        load_settings(toml(f"cleaner.clock_tolerance_s = {value}"), {})


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("cleaner.window = 'hunter2'", "unknown setting `window`"),
        ("cleaner = 'hunter2'", "cleaner"),
        ("channels.V1 = 'hunter2'", "channels.V1: the role must be one of Ua, Ub"),
        ("\ncleaner.restrike_window_s = hunter2", "line 2"),
    ],
)
def test_a_mistake_in_the_file_is_named_without_its_value(toml, text, named):
    with pytest.raises(InputError, match=named) as error:
        load_settings(toml(text), {})
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize("name", ["CLEANER__RESTRIKE_WINDOW_S", "CLEANER__TYPO", "TYPO__KEY", "CHANNELS__V1"])
def test_a_mistake_in_the_environment_is_named_without_its_value(name):
    with pytest.raises(InputError, match=f"GRIDSIEVE_{name}") as error:
        load_settings(None, {f"GRIDSIEVE_{name}": "hunter2"})
    assert "hunter2" not in str(error.value)


def test_a_missing_or_huge_file_is_refused(toml, tmp_path):
    with pytest.raises(InputError, match=r"absent\.toml: cannot read"):
        load_settings(tmp_path / "absent.toml", {})
    with pytest.raises(InputError, match="at most 1 MB"):
        load_settings(toml("#" * 2_000_000), {})
