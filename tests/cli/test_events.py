"""`history` and `events`."""

import json
import sqlite3
import subprocess
from contextlib import closing

import pytest

from gpuwatch.model.finding import Finding, Severity, State
from gpuwatch.store.history import History
from tests.sandbox import GPUWATCH
from tests.waiting import wait_for

DAEMON = "gpuwatch.daemon"


@pytest.fixture
def machine(sandbox):
    sandbox.add_gpu()
    sandbox.add_tool("ncu")
    return sandbox


@pytest.fixture
def record(sandbox, monkeypatch):
    """Writes findings with these titles into the history, and returns its stream."""
    monkeypatch.setenv("XDG_STATE_HOME", str(sandbox.home / ".local/state"))

    def record(*titles, state=State.OPENED):
        history = History()
        for title in titles:
            history.record(state, Finding("gpu-hidden", Severity.BLOCKER, title, title, tool="ncu"))
        history.commit()
        return history.stream

    return record


class Follower:
    def __init__(self, machine, *options):
        self._file = machine.home / f"events-{id(self)}"
        with self._file.open("w") as output:
            self.process = machine.spawn(GPUWATCH, "events", "--follow", "--open", *options, stdout=output)
        wait_for(self.lists)

    def lines(self):
        return [json.loads(line) for line in self._file.read_text().split("\n")[:-1]]

    def lists(self):
        return [[finding["rule"] for finding in line["open"]] for line in self.lines() if "open" in line]

    def events(self):
        return [line for line in self.lines() if "finding" in line]


def printed(machine, *options):
    return [json.loads(line) for line in machine.gpuwatch("events", *options).stdout.splitlines()]


def doomed_run(machine):
    before = len(machine.history("gpu-hidden"))
    wait_for(lambda: machine.gpuwatch("status").returncode == 0)
    machine.run("ncu", "./app", env={"CUDA_VISIBLE_DEVICES": "-1"})
    wait_for(lambda: len(machine.history("gpu-hidden")) > before)


def test_with_no_history_there_is_nothing_to_list_and_nothing_is_created(sandbox):
    assert sandbox.gpuwatch("history").stdout == "No findings so far.\n"
    assert sandbox.json("history") == {"schema": 1, "findings": [], "unchecked": []}
    assert printed(sandbox) == []
    assert not sandbox.state.exists()


def test_history_lists_each_opening_as_one_plain_line(sandbox, record):
    record("first", "second\n\x1b[2J")
    record("first", state=State.CLEARED)
    first, second = sandbox.gpuwatch("history").stdout.splitlines()
    assert first.endswith("blocker  ncu: first [gpu-hidden]")
    assert "second\\n\\x1b[2J" in second
    assert [found["time"].endswith("+00:00") for found in sandbox.history()] == [True, True]


def test_a_history_that_cannot_be_read_is_named(sandbox):
    sandbox.state.mkdir(parents=True)
    (sandbox.state / "history.sqlite").write_text("not a database" * 100)
    for command in ("history", "events"):
        result = sandbox.gpuwatch(command)
        assert (result.returncode, "history.sqlite" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("since", "expected"), [("{}:1", [2, 3]), ("{}:3", []), ("other:2", [1, 2, 3]), ("{}:9", [1, 2, 3])]
)
def test_since_resumes_and_a_position_from_another_history_makes_everything_news(machine, record, since, expected):
    since = since.format(record("a", "b", "c"))
    assert [event["seq"] for event in printed(machine, "--since", since)] == expected
    assert [event["seq"] for event in Follower(machine, "--since", since).events()] == expected


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["--since", "7"], "STREAM:SEQ"), (["--open"], "--follow"), (["--follow", "--config", "absent"], "absent")],
)
def test_bad_usage_is_explained(sandbox, options, cause):
    result = sandbox.gpuwatch("events", *options)
    assert (result.returncode, cause in result.stderr) == (2, True)


def test_a_long_backlog_comes_whole_before_the_list_of_what_is_open(machine, record):
    stream = record(*map(str, range(1200)))
    lines = Follower(machine, "--since", f"{stream}:0").lines()
    assert [line["seq"] for line in lines[:1201]] == [*range(1, 1201), 1200]


def test_an_unreadable_last_event_does_not_hold_back_the_list(machine, record):
    stream = record("a", "b")
    with closing(sqlite3.connect(machine.state / "history.sqlite")) as database, database:
        database.execute("UPDATE events SET finding = '' WHERE seq = 2")
    assert [event["seq"] for event in Follower(machine, "--since", f"{stream}:0").events()] == [1]


def test_following_starts_at_the_present_and_prints_only_events_unless_asked(machine, record):
    record("old")
    follower = machine.spawn(GPUWATCH, "events", "--follow", stdout=subprocess.PIPE)
    doomed_run(machine)
    event = json.loads(follower.stdout.readline())
    assert event.keys() == {"schema", "stream", "seq", "time", "state", "finding"}
    assert (event["seq"], event["state"], event["finding"]["rule"]) == (2, "opened", "gpu-hidden")


def test_what_a_guest_finds_as_it_starts_is_news(machine):
    machine.libcuda.unlink()
    follower = Follower(machine)
    wait_for(lambda: "libcuda-missing" in [event["finding"]["rule"] for event in follower.events()])


def test_a_follower_misses_nothing_while_the_daemon_is_started_crashes_and_is_stopped(machine):
    follower = Follower(machine)
    doomed_run(machine)
    machine.start()
    assert not machine.processes("--guest")
    doomed_run(machine)
    machine.processes(DAEMON)[0].kill()
    doomed_run(machine)
    assert not machine.processes("--guest")
    machine.gpuwatch("stop")
    doomed_run(machine)
    assert follower.lists()[-1] == ["gpu-hidden"]
    machine.run("ncu", "./app")
    wait_for(lambda: follower.lists()[-1] == [])
    assert follower.events() == printed(machine)
    assert [event["state"] for event in follower.events()].count("opened") == 4


def test_a_follower_moves_on_to_a_new_history(machine):
    machine.start()
    follower = Follower(machine)
    doomed_run(machine)
    (old,) = wait_for(follower.events)
    machine.gpuwatch("stop")
    (machine.state / "history.sqlite").unlink()
    machine.start()
    doomed_run(machine)
    (new,) = wait_for(lambda: follower.events()[1:])
    assert (new["seq"], new["stream"] == old["stream"]) == (1, False)


@pytest.mark.parametrize("end", ["the reader leaves", "the follower is killed"])
def test_a_guest_ends_with_its_follower_and_another_follower_carries_on(machine, end):
    first = machine.spawn(GPUWATCH, "events", "--follow", "--open", stdout=subprocess.PIPE)
    first.stdout.readline()
    (follower,), (guest,) = machine.processes("--follow"), machine.processes(DAEMON)
    second = Follower(machine)
    first.stdout.close() if end == "the reader leaves" else follower.kill()
    first.wait(15)
    wait_for(lambda: guest not in machine.processes(DAEMON))
    doomed_run(machine)
    wait_for(second.events)


def test_a_guest_follows_no_hosts_and_writes_no_metrics(machine):
    machine.add_tool("ssh", "exit 255")
    machine.write_config('[metrics]\ntextfile = "~/gpuwatch.prom"\n[[remote]]\nhost = "box"')
    Follower(machine)
    assert machine.json("status")["hosts"] == []
    assert not (machine.home / "gpuwatch.prom").exists()


def test_a_guest_that_cannot_start_is_an_error(machine):
    (machine.runtime / "gpuwatch/daemon.lock").mkdir(parents=True)
    result = machine.gpuwatch("events", "--follow", timeout=20)
    assert (result.returncode, "could not watch this machine" in result.stderr) == (2, True)
