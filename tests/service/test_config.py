import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from twlive.config import file as config
from twlive.config.file import load_config
from twlive.config.settings import KEYS
from twlive.errors import UserError


@pytest.fixture
def load(tmp_path):
    def load(text, **flags):
        path = tmp_path / "config.toml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_config(path, **flags)

    return load


def test_a_flag_overrides_the_file_and_an_absent_flag_does_not(load):
    loaded = load('rate_hz = 5\nendpoint = "ipc://a"', rate_hz=9.0, endpoint=None)
    assert (loaded.rate_hz, loaded.endpoint) == (9.0, "ipc://a")


def test_paths_start_at_the_file_and_a_flags_at_the_working_folder(load, tmp_path):
    loaded = load('model = "m.st"\nstate_dir = "s"\nsource = "sim"', record=Path("take.mcap"))
    assert (loaded.model, loaded.state_dir) == (str(tmp_path / "m.st"), tmp_path / "s")
    assert (loaded.source, loaded.record) == ("sim", str(Path.cwd() / "take.mcap"))
    assert load('record = "takes/"').record == f"{tmp_path}/takes/"


def test_the_default_file_is_read_only_where_it_exists(tmp_path, monkeypatch):
    monkeypatch.setattr(config, "DEFAULT_FILE", tmp_path / "config.toml")
    monkeypatch.setenv("STATE_DIRECTORY", "/var/lib/twlive")
    assert load_config(None).state_dir == Path("/var/lib/twlive")
    config.DEFAULT_FILE.write_bytes(b'\xef\xbb\xbfname = "hall"\r\n')
    assert load_config(None).name == "hall"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("endpiont = 'x'", "unknown key 'endpiont'. The nearest is 'endpoint'"),
        ("rate = 5", "'rate_hz'"),
        ("python = 'python3'", "'walabot.python'"),
        ("[walabot]\npyton = 'x'", "'walabot.python'"),
        ("[walabot]\nname = 'x'", "nearest is 'name'"),
        ("[mountin]\nusb = 'up'", "nearest is 'mounting'"),
        ("[curve]\nsecret_key = 'k'\nclient = 'c'", "'curve.clients'"),
        ("[curve]\nsecret_key = 'k'", "curve.clients is missing"),
        ("[mounting]\nusb = 'top'", "'down', 'right', 'up' or 'left'"),
        ("[walabot]\nprofile = 'wide'", "walabot.profile is 'wide'.*'sensor_narrow'"),
        ("mounting = 'up'", r"Write \[mounting\]"),
        ("rate_hz = nan", "rate_hz is nan"),
        ("rate_hz = '10'", "without quotes"),
        ("name = ''", "but it should have at least 1 character"),
        ("rate_hz = 0", "rate_hz is 0"),
        ("rate_hz = true", "rate_hz is True"),
        ("[imaging]\nmin_range_m = 9", "max_range_m should be above"),
        ("[imaging]\nmin_range_m = 30", "both are in metres"),
        ("[imaging]\nmin_range_m = 30\nmax_range_m = 500", "sees to 12 m"),
        ("[imaging]\nmin_range_m = 2\nmax_range_m = 2.02", "at least that far apart"),
        ("[room]\nwalls_m = [[0, 0], [400, 500]]", "in metres, and under 100"),
        ("[room]\nwalls_m = [[0, 0], [4, 0]]", "encloses nothing"),
        ("[room]\nwalls_m = [[0, 0], [4, 0], [0, 5], [3, 5]]", "sides cross"),
        ("[room]\nwalls_m = [0, 0, 4, 5]", r"a point is \[x, z\]"),
        ("[room]\nsensor_m = [1, 2, 3]", r"a point is \[x, z\]"),
        ("[room]\nheading_deg = 180\nwalls_m = [[-2, 1], [2, 5]]", "room is behind the sensor"),
        ("[room]\nheight_m = 110", "room.height_m is 110"),
        ("[room.zones]\nbed = [[20, 30], [60, 90]]", "zone 'bed' is over 12 m"),
        ("[room]\nwalls_m = [[0, 0], [4, 4]]\nzones.hall = [[4, 0], [6, 4]]", "outside the walls"),
        ("imaging.max_range_m = 3\nroom.zones.bed = [[0, 4], [1, 5]]", "raise imaging.max_range_m"),
        ("[room.exclude]\nfan = [3, 4]", r"a point is \[x, z\]"),
        ("[room.zones.bed]\noutline_m = [[0, 1], [1, 2]]\nhold_s = -1", "bed.hold_s is -1"),
        ("[room.zones]\nbed = [[1, 1]]", "two opposite corners"),
        ('state_dir = "a\\u0000"', "state_dir"),
        ("name = hall", "line 1"),
        (b"name = '\xe9'", "UTF-8"),
        ("#" * 70_000, "over 65536 bytes"),
        ("a = " + "[" * 30_000, "not TOML"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_mistake_is_named(load, text, words):
    with pytest.raises(UserError, match=words):
        load(text)


def test_a_zone_may_have_its_own_hold_and_an_area_may_be_excluded(load):
    room = load(
        "[room.zones]\nsofa = [[0, 1], [1, 2]]\nbed = {outline_m = [[1, 1], [2, 2]], hold_s = 60}\n"
        "[room.exclude]\nfan = [[3.5, 3.2], [4.5, 4.2]]"
    ).room.room()
    assert [(zone.name, zone.hold_s) for zone in room.zones] == [("sofa", None), ("bed", 60)]
    assert room.exclude[0].outline_m == ((3.5, 3.2), (4.5, 3.2), (4.5, 4.2), (3.5, 4.2))


def test_the_room_in_the_sample_config_is_as_a_tape_measure_gives_it(load):
    sample = (Path(__file__).parents[2] / "systemd/config.toml").read_text()
    room = load(re.sub(r"(?m)^#(?=\S)", "", sample)).room.room()
    assert room.describe()["zones"] == [
        {"name": "sofa", "outline": [[-2, 3.2], [0, 3.2], [0, 4.2], [-2, 4.2]]}
    ]
    assert room.describe()["walls"][0] == [[-2, 0.2], [2, 0.2]]


def test_words_may_be_in_any_case(load):
    loaded = load('source = "Sim"\n[mounting]\nusb = "UP"\n[imaging]\nsummation = "Coherent"')
    assert (loaded.source, loaded.mounting.usb, loaded.imaging.summation) == (
        "sim",
        "up",
        "coherent",
    )


def test_a_bad_flag_is_not_blamed_on_the_file(load):
    with pytest.raises(UserError, match="the command line: rate_hz"):
        load("", rate_hz=-1.0)


_VALUES = ("1", "-1", "inf", "''", "'x'", "true", "[]", "{}", "{a = 1}", "1979-05-27", "9" * 400)


@given(st.dictionaries(st.sampled_from(KEYS), st.sampled_from(_VALUES), max_size=3))
def test_any_value_is_taken_or_refused_in_one_line(tmp_path_factory, values):
    path = tmp_path_factory.getbasetemp() / "any.toml"
    path.write_text("".join(f"{key} = {value}\n" for key, value in values.items()))
    try:
        assert load_config(path).name
    except UserError as error:
        assert "\n" not in str(error)
        assert any(key.split(".")[0] in str(error) for key in values)


def test_the_manual_lists_every_key():
    docs = Path(__file__).parents[2] / "docs"
    manual = (docs / "commands.md").read_text() + (docs / "people.md").read_text()
    assert [key for key in KEYS if f"`{key}`" not in manual] == []
