from copy import deepcopy

import pytest
from tzlocal.windows_tz import win_tz

from workyard.contracts.zones import zone_named


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("Europe/Paris", "Europe/Paris"),
        ("america/port-AU-prince", "America/Port-au-Prince"),
        ("utc", "UTC"),
        ("Tokyo Standard Time", "Asia/Tokyo"),
        (" w. europe standard time ", "Europe/Berlin"),
    ],
)
def test_a_name_gives_its_iana_zone(name, key):
    assert zone_named(name).key == key


def test_every_windows_id_gives_a_key_that_reads_back():
    for name in win_tz:
        assert zone_named(zone_named(name).key) is zone_named(name)


def test_a_zone_can_be_copied():
    assert deepcopy(zone_named("Asia/Tokyo")) is zone_named("Asia/Tokyo")


@pytest.mark.parametrize(
    "name",
    ["", "localtime", "posixrules", "Factory", "Europe", "right/UTC", "Etc/../UTC", "UTC\0"],
)
def test_host_names_and_paths_are_refused(name):
    with pytest.raises(ValueError, match="Unknown time zone"):
        zone_named(name)


@pytest.mark.parametrize(
    ("name", "suggestion"),
    [
        ("Europe/Pariss", "Europe/Paris"),
        ("New York", "America/New_York"),
        ("Tokio Standard Time", "Tokyo Standard Time"),
    ],
)
def test_a_near_miss_gets_a_suggestion(name, suggestion):
    with pytest.raises(ValueError, match=f"Did you mean '{suggestion}'"):
        zone_named(name)
