import asyncio
import threading

import pytest

from postlion.filters.runner import Runner
from postlion.filters.verdict import AsyncFilter, Finding, ThreadFilter
from postlion.mail.envelope import Envelope
from postlion.mail.message import Message
from support import PATIENCE


class Inline:
    def __init__(self, name):
        self.name = name

    def check(self, envelope, message, earlier):
        return Finding(self.name, 1, " ".join(finding.filter for finding in earlier))


class Threaded(ThreadFilter):
    name = "threaded"

    def __init__(self, is_wanted=True, is_held=False, error=None):
        self.is_wanted, self.error = is_wanted, error
        self.started, self.released = threading.Event(), threading.Event()
        self.threads = []
        if not is_held:
            self.released.set()

    def wants(self, envelope, message, earlier):
        return self.is_wanted

    def check(self, envelope, message, earlier):
        self.threads.append(threading.current_thread())
        self.started.set()
        assert self.released.wait(PATIENCE)
        if self.error:
            raise self.error
        return Finding(self.name, 2, "")


class Waiting(AsyncFilter):
    def __init__(self, name, wait):
        self.name, self.wait = name, wait

    async def check(self, envelope, message, earlier):
        await self.wait()
        return Finding(self.name, 3, "")


def run(runner, *filters):
    return runner.run(filters, Envelope(), Message(b"\nhello"))


def outcome(findings):
    return [(finding.filter, finding.points, finding.failed) for finding in findings]


def test_mail_that_no_slow_filter_wants_never_leaves_the_event_loop():
    async def first_step():
        with pytest.raises(StopIteration) as finished:
            run(Runner(PATIENCE, 1), Inline("a"), Threaded(is_wanted=False)).send(None)
        return finished.value.value

    assert outcome(asyncio.run(first_step())) == [("a", 1, False)]


def test_a_thread_filter_runs_elsewhere_and_later_filters_see_its_finding():
    step = Threaded()
    findings = asyncio.run(run(Runner(PATIENCE, 1), Inline("a"), step, Inline("b")))
    assert findings[-1].reason == "a threaded"
    assert step.threads != [threading.current_thread()]


def test_neighbouring_async_filters_run_side_by_side():
    both = asyncio.Barrier(2)
    filters = Waiting("x", both.wait), Waiting("y", both.wait), Inline("after")
    findings = asyncio.run(run(Runner(PATIENCE, 1), *filters))
    assert outcome(findings) == [("x", 3, False), ("y", 3, False), ("after", 1, False)]
    assert findings[-1].reason == "x y"


def test_the_deadline_stops_only_those_that_are_late():
    held = Threaded(is_held=True)
    filters = Waiting("late", asyncio.Event().wait), Waiting("prompt", lambda: asyncio.sleep(0))
    findings = asyncio.run(run(Runner(0.5, 1), *filters, held, Inline("after")))
    held.released.set()
    assert outcome(findings) == [
        ("late", 0, True),
        ("prompt", 3, False),
        ("threaded", 0, True),
        ("after", 1, False),
    ]
    assert "timed out" in findings[0].reason


def test_a_full_queue_turns_mail_away_until_there_is_room():
    runner, step = Runner(PATIENCE, 2), Threaded(is_held=True)

    async def crowd():
        tasks = [asyncio.create_task(run(runner, step)) for _ in range(3)]
        turned_away = await tasks.pop()
        step.released.set()
        return turned_away, [*await asyncio.gather(*tasks), await run(runner, step)]

    turned_away, served = asyncio.run(crowd())
    assert outcome(turned_away) == [("threaded", 0, True)]
    assert "queue is full" in turned_away[0].reason
    assert list(map(outcome, served)) == [[("threaded", 2, False)]] * 3


def test_work_for_mail_that_has_gone_is_not_done():
    runner, blocker, step = Runner(PATIENCE, 3), Threaded(is_held=True), Threaded()

    async def abandon_one():
        first = asyncio.create_task(run(runner, blocker))
        gone = asyncio.create_task(run(runner, step))
        await asyncio.to_thread(blocker.started.wait, PATIENCE)
        gone.cancel()
        await asyncio.wait([gone])
        blocker.released.set()
        await first
        await run(runner, step)

    asyncio.run(abandon_one())
    assert len(step.threads) == 1


def test_a_slow_filters_exception_is_a_finding_and_frees_its_place():
    async def refuse():
        raise TimeoutError

    runner = Runner(PATIENCE, 1)
    for _ in range(2):
        findings = asyncio.run(run(runner, Threaded(error=KeyError()), Waiting("dns", refuse)))
        assert [f.reason for f in findings] == ["failed: KeyError", "failed: TimeoutError"]
        assert outcome(findings) == [("threaded", 0, True), ("dns", 0, True)]
