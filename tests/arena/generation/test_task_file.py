import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from places import FIXTURES

from arena import Command, Episode, InputError, load_tasks
from arena.generation.task_file import MAX_BYTES, read_entries

STORED = FIXTURES / "tasks-format-1.jsonl"
FIRST = json.loads(STORED.read_text().splitlines()[0])


def query(*faults, **changes):
    types, details = [list(part) if len(faults) > 1 else part[0] for part in zip(*faults, strict=True)]
    shape = {"num_switches": 3, "num_hosts_per_subnet": 1, "errornumber": len(faults)}
    return shape | {"errortype": types, "errordetail": details} | changes


def route(method, **more):
    ends = {"from": "192.168.1.0/24", "to": "192.168.2.0/24", "to_ip": "192.168.2.1"}
    return "wrong_routing_table", {
        "method": method,
        "del_interface": "r0-eth1",
        "add_interface": "r0-eth2",
    } | ends | more


DOWN = "disable_interface", {"method": 1, "interface": "r0-eth1"}
WIDE_MASK = "remove_ip", {"method": 3, "interface": "p31_r0-eth2", "wrong_mask": 16}


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "tasks.json"
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return path

    return save


def test_a_stored_file_of_format_1_opens_whole_and_passes_the_gates_unchanged():
    assert [task.to_json() for task in load_tasks(STORED)] == STORED.read_text().splitlines()


def test_a_query_that_breaks_nothing_is_left_out_by_name_and_a_moot_fault_is_inert(saved):
    path = saved({"queries": [query(WIDE_MASK), query(DOWN, route(2)), query(WIDE_MASK, DOWN), query(DOWN)]})
    with pytest.warns(UserWarning, match=r"left out query 1 \(remove_ip:3\): it breaks nothing") as warned:
        tasks = load_tasks(path)
    assert len(warned) == 1
    assert [[fault.inert for fault in task.stage.faults] for task in tasks] == [
        [False, True],
        [True, False],
        [False],
    ]


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        (route(1, metric=77), "192.168.1.0/24 dev r0-eth2 scope link"),
        (route(2), ""),
        (route(3), "192.168.1.0/24 dev r0-eth2 scope link metric 10000"),
        (route(3, metric=77), "192.168.1.0/24 dev r0-eth2 scope link metric 77"),
        (route(4, metric=77), "192.168.1.0/24 via 192.168.2.1 dev r0-eth2"),
    ],
)
def test_a_query_reaches_the_state_that_netarena_would(saved, fault, expected):
    (task,) = load_tasks(saved({"queries": [query(fault)]}))
    with Episode(task) as episode:
        assert episode.step(Command("r0", "ip route show 192.168.1.0/24")).output.strip() == expected


def test_an_address_that_the_file_lacks_follows_from_the_query(saved):
    stray = query(("remove_ip", {"method": 2, "interface": "r0-eth1"}))
    first, second = (entry.task for entry in read_entries(saved({"queries": [stray, stray]})))
    assert first.stage == second.stage
    assert first.id != second.id
    assert "ip address add 10." in first.stage.faults[0].inject[0].command


@pytest.mark.parametrize(
    "form",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n\r\n").encode(),
        lambda text: text.rstrip().encode(),
        lambda text: json.dumps([json.loads(line) for line in text.splitlines()], indent=2).encode(),
        lambda text: "".join(json.dumps(json.loads(line), indent=1) for line in text.splitlines()).encode(),
    ],
)
def test_files_load_as_people_save_them(saved, form):
    assert read_entries(saved(form(STORED.read_text()))) == read_entries(STORED)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "holds no tasks"),
        (b'\n\n{"queries": [', "line 3, column 14: not valid JSON"),
        (b'{"a": "\xe9"}', "save it as UTF-8"),
        (b'{"queries": [], "queries": []}', "'queries' is given twice"),
        (b"[" * 100_000, "line 1"),
        ({"hello": 1}, "neither a task"),
        ({"queries": {}}, "must be a list"),
        ({"queries": [query(DOWN), query(("melt", {"method": 1}))]}, "query 2: unknown errortype 'melt'"),
        ([query(("disable_interface", {"method": 4}))], "no method 4"),
        ([query(("disable_interface", {"method": 1}))], "needs `interface`"),
        ([query(("disable_interface", {"method": 1, "interface": "r0-eth9"}))], "does not have"),
        ([query(("disable_interface", {"method": 1, "interface": "r0-eth1; id"}))], "does not have"),
        ([query(DOWN, errornumber=2)], "disagree"),
        ([query(DOWN, num_switches=100, num_hosts_per_subnet=100)], "more than 240 hosts"),
        (FIRST | {"format": 2}, "upgrade the arena"),
        (FIRST | {"colour": "red"}, "colour: unknown key"),
        ([FIRST, FIRST], "item 2: an earlier task has the id"),
        (json.dumps(FIRST).replace('"machine": "', '"machine": "x').encode(), "has no machine"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_an_error_that_names_the_place(saved, content, message):
    with pytest.raises(InputError, match=message) as raised:
        load_tasks(saved(content))
    assert "tasks.json" in str(raised.value)


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (path := tmp_path / "huge.jsonl").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(InputError, match="larger than 512 MiB"):
        load_tasks(path)


JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)


@pytest.mark.slow
@settings(
    max_examples=300, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
@given(st.sampled_from([FIRST, query(DOWN, route(3))]), st.randoms(use_true_random=False), JUNK)
def test_junk_anywhere_in_a_file_is_read_or_refused_cleanly(saved, original, rng, junk):
    place = damaged = json.loads(json.dumps(original))
    while True:
        key = rng.choice(list(place) if isinstance(place, dict) else range(len(place)))
        if not (isinstance(place[key], dict | list) and place[key] and rng.random() < 0.85):
            break
        place = place[key]
    place[key] = junk
    try:
        outcome = len(read_entries(saved([damaged])))
    except InputError as error:
        outcome = str(error)
    assert outcome == 1 or "item 1: " in outcome
