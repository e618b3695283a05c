"""The vector clocks, against sets of predecessors."""

import random

import pytest

from ascend_sim.ascendc.acl.ordering import Access, Ordering, Stream, Use


def conflict(a, b):
    return a.start < b.end and b.start < a.end and (a.use != b.use or a.use is Use.WRITE)


@pytest.mark.parametrize("seed", range(4))
def test_a_race_is_found_exactly_when_nothing_orders_two_conflicting_accesses(seed):
    rng, ordering, streams = random.Random(seed), Ordering(), [Stream(name) for name in "abc"]
    after = {each: set() for each in (None, *streams)}  # the steps that the host, or a stream's next work, comes after
    events, queued, verdicts = [({}, set())] * 2, {}, []
    for step in range(800):
        stream, event = rng.choice(streams), rng.randrange(2)
        match rng.choices(["queue", "host", "record", "wait", "sync event", "sync", "all"], [12, 3, 6, 6, 1, 1, 0.3])[
            0
        ]:
            case "record":
                events[event] = ordering.mark(stream), set(after[stream])
            case "wait":
                ordering.stream_waits(stream, events[event][0])
                after[stream] |= events[event][1]
            case "sync event":
                ordering.host_waits(events[event][0])
                after[None] |= events[event][1]
            case "sync":
                ordering.drain(stream)
                after[None] |= after[stream]
            case "all":
                ordering.drain()
                after[None] |= queued.keys()
            case action:
                who, start = stream if action == "queue" else None, rng.randrange(24)
                access = Access(start, start + rng.randint(1, 9), rng.choice(list(Use)))
                racing = {at for at in queued.keys() - after[who] - after[None] if conflict(queued[at], access)}
                found = {race.earlier.site for race in ordering.races(who, [access])}
                assert found <= racing and bool(found) == bool(racing), step
                verdicts.append(bool(found))
                if who:
                    ordering.queue(who, "work", step, [access])
                    queued[step] = access
                    after[who].add(step)
    assert 0.2 < sum(verdicts) / len(verdicts) < 0.8
