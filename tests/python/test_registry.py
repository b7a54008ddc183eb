"""One suite for the registry in this process, through a session, and inside a rank."""

import asyncio
import concurrent.futures
import dataclasses
import math
import os
import queue
import sys
import threading
from collections.abc import MutableMapping

import numpy as np
import pytest

import covey
from covey import ABSENT, ProcessName

LONG = 60
IN_RANK = "COVEY_TEST_IN_RANK" in os.environ
# Before the fixtures clear the variables that say which rank this is.
ME = covey.init() if IN_RANK else None


@pytest.fixture(params=["rank"] if IN_RANK else ["process", "session"])
def registry(request):
    if request.param == "process":
        yield covey.Registry()
    elif request.param == "session":
        with covey.Session() as session:
            yield session.registry
    else:
        yield ME.registry
        for watch in reversed(ME.registry.watches()):
            ME.registry.cancel(watch.id)
        for name in own_segments(ME.registry):
            del ME.registry[name]


@pytest.fixture
def sim(registry):
    return registry["sim"]


def own_segments(registry):
    return [name for name in registry if not name.startswith("covey.")]


def unread(watch):
    """All that a subscription or a repeating trigger has by now."""
    read = watch.get if isinstance(watch, covey.Subscription) else watch.wait
    items = []
    while True:
        try:
            items.append(read(timeout=0))
        except covey.Timeout:
            return items


def brief(subscription):
    return [(event.kind, event.key, event.value) for event in unread(subscription)]


def nested(depth):
    value = 0
    for _ in range(depth):
        value = [value]
    return value


if not IN_RANK:

    def test_this_suite_passes_inside_a_rank():
        command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__]
        with covey.Session() as session:
            job = session.submit(command, env={"COVEY_TEST_IN_RANK": "1"})
            assert job.exception() is None, "\n".join(job.lines())


class TestValues:
    def test_come_back_with_their_types(self, sim):
        values = [None, True, False, 0, -1, 2**63 - 1, -(2**63), 1.0, -0.0, math.inf, "", "é\0🙂"]
        values += ["\udcff", b"", b"\xff" * 99, ProcessName(3, ProcessName.ANY), [], {}]
        values += [{"b": [1, {"c": None}], "a": b"x"}, nested(100)]
        for value in values:
            sim["é"] = value
            assert repr(sim["é"]) == repr(value)

    def test_tuples_and_numpy_scalars_become_plain(self, sim):
        sim["x"] = (np.int8(1), np.float32(0.5), np.bool_(True), np.str_("s"), np.uint64(7))
        assert repr(sim["x"]) == "[1, 0.5, True, 's', 7]"

    def test_arrays_of_records_keep_their_fields(self, sim):
        atoms = np.array([(1, [0.5, 2.0]), (2, [1.5, 3.0])], [("id", "i4"), ("at", "f8", (2,))])
        sim["atoms"] = atoms
        assert sim["atoms"].dtype == atoms.dtype
        assert (sim["atoms"] == atoms).all()

    def test_arrays_keep_dtype_and_shape_and_arrive_writable(self, sim):
        grid = np.arange(24.0).reshape(2, 3, 4)
        arrays = [grid, grid.T, grid[:, ::2], grid.astype(">i2"), grid + 1j, grid > 3]
        arrays += [
            np.array(5),
            np.empty((0, 3)),
            np.array(["ab", "c"]),
            np.arange(3).astype("M8[s]"),
        ]
        for array in arrays:
            sim["a"] = {"in": [array]}
            (back,) = sim["a"]["in"]
            np.testing.assert_array_equal(back, array, strict=True)
            assert back.flags.writeable

    def test_bad_ones_change_nothing(self, registry, sim):
        bad = [object(), {1}, 1j, 2**63, -(2**63) - 1, np.uint64(2**63), {1: 2}, ABSENT, [ABSENT]]
        bad += ["\ud800", np.array([None]), np.zeros(1, "i4,O"), np.ma.array([1])]
        before = registry.revision
        for value in bad:
            with pytest.raises(covey.InvalidArgument):
                sim.put({"good": 1, "bad": value})
        assert (registry.revision, own_segments(registry)) == (before, [])

    def test_bad_arguments_are_explained(self, registry, sim):
        calls = {
            "a key must be a str, not int": lambda: sim[1],
            "a token must be a str": lambda: sim.at(1),
            "name must be a str": lambda: registry[1],
            "values must be a dict": lambda: sim.put([1]),
            "use one of replace, keep": lambda: sim.put({}, if_exists="merge"),
            "use one of process, job": lambda: sim.put({}, owner="me"),
            "use one of all, any": lambda: sim.find(match="some"),
            "use one of add, change": lambda: sim.subscribe(kinds="put"),
            "limit must be": lambda: sim.subscribe(limit=0),
            "must be callable": lambda: sim.subscribe("step"),
            "after must be a Trigger": lambda: sim.subscribe(after="t"),
            "at least one key": sim.trigger,
            "not both": lambda: sim.trigger("n", equals=1, at_least=1),
            "at_least must be": lambda: sim.trigger("n", at_least="1"),
            "snapshot must be": lambda: sim.trigger("n", snapshot={"key": "x"}),
        }
        for message, call in calls.items():
            with pytest.raises(covey.InvalidArgument, match=message):
                call()
        assert registry.watches() == []

    def test_equality_includes_the_type_but_not_a_dicts_order(self, sim):
        sim.put({"n": 1, "d": {"a": 1, "b": [0.0]}, "nan": math.nan, "a": np.arange(2)})
        assert not sim.compare_and_set("n", 1.0, 2)
        assert not sim.compare_and_set("n", True, 2)
        assert not sim.compare_and_set("d", {"a": True, "b": [0.0]}, 2)
        assert not sim.compare_and_set("a", np.arange(2.0), 2)
        assert sim.compare_and_set("d", {"b": [-0.0], "a": 1}, 2)
        assert sim.compare_and_set("nan", math.nan, 2)
        assert sim.compare_and_set("a", np.arange(2), 2)


class TestContainers:
    def test_are_mutable_mappings(self, sim):
        box = sim.at("a", "b")
        assert isinstance(box, MutableMapping)
        box.update({"y": 2}, x=1)
        assert sim.at("b", "a", "b") == {"x": 1, "y": 2}
        assert (list(box), list(box.values()), len(box)) == (["x", "y"], [1, 2], 2)
        assert ("x" in box, "z" in box, 1 in box) == (True, False, False)
        assert (box.get("z"), box.get("z", 5), box.pop("z", 6)) == (None, 5, 6)
        assert (box.setdefault("x", 9), box.setdefault("z", 9)) == (1, 9)
        assert (box.pop("x"), box.pop("z")) == (1, 9)
        assert box.popitem() == ("y", 2)
        for missing in (box.__getitem__, box.__delitem__, box.pop, lambda _: box.popitem()):
            with pytest.raises(covey.NotFound, match="'sim' at 'a', 'b'"):
                missing("x")

    def test_exist_only_while_they_have_a_key(self, registry, sim):
        before = registry.revision
        assert (sim.get("x"), sim.find(), len(sim.at("a")), sim.delete()) == (None, [], 0, 0)
        sim.put({})
        assert (own_segments(registry), registry.revision) == ([], before)
        sim.at("a").put({"x": 1, "y": 2})
        assert ("sim" in registry, registry.revision) == (True, before + 1)
        sim.at("a").clear()
        assert "sim" not in registry
        with pytest.raises(covey.NotFound):
            del registry["sim"]

    def test_grow_and_shrink_through_many_keys(self, sim):
        pairs = {f"key{i}": i for i in range(3000)}
        sim.put(pairs)
        sim.delete(keys=[key for key, i in pairs.items() if i % 100])
        assert sim.copy() == {key: i for key, i in pairs.items() if i % 100 == 0}
        assert all(sim[f"key{i}"] == i for i in range(0, 3000, 100))

    def test_if_exists(self, sim):
        sim["a"] = 1
        sim.put({"a": 2, "b": 2}, if_exists="keep")
        with pytest.raises(covey.AlreadyExists):
            sim.put({"c": 3, "a": 3}, if_exists="error")
        for item in (1, [2]):
            sim.put({"log": item}, if_exists="append")
        for refused in ({"log": 3, "a": 3}, {"log": nested(100)}):
            with pytest.raises(covey.InvalidArgument):
                sim.put(refused, if_exists="append")
        assert sim == {"a": 1, "b": 2, "log": [1, [2]]}

    def test_arithmetic_is_pythons(self, sim):
        results = [sim.add("n"), sim.subtract("n", 4), sim.multiply("n", 2), sim.divide("n", 3)]
        assert repr(results) == "[1, -3, -6, -2.0]"
        for dividend, divisor in [(2**53 + 1, 3), (-(2**63), -1), (1, 2**63 - 1), (0, -5)]:
            sim["n"] = dividend
            assert repr(sim.divide("n", divisor)) == repr(dividend / divisor)

    def test_bad_arithmetic_changes_nothing(self, sim):
        values = {"big": 2**63 - 1, "huge": 1e308, "text": "1", "flag": True}
        sim.put(values)
        for method, key, amount in [
            (sim.add, "big", 1),
            (sim.multiply, "huge", 10),
            (sim.add, "text", 1),
            (sim.add, "flag", 1),
            (sim.add, "new", "1"),
            (sim.divide, "new", 0),
            (sim.divide, "huge", 0.0),
        ]:
            with pytest.raises(covey.InvalidArgument):
                method(key, amount)
        assert sim == values

    def test_compare_and_set_creates_and_deletes(self, sim):
        assert not sim.compare_and_set("k", None, 1)
        assert sim.compare_and_set("k", ABSENT, None)
        assert not sim.compare_and_set("k", ABSENT, 1)
        assert sim.compare_and_set("k", None, ABSENT)
        assert "k" not in sim

    def test_wait(self, registry, sim):
        assert sim.wait("k", equals=ABSENT, timeout=0) is ABSENT
        with pytest.raises(covey.Timeout):
            sim.wait("k", timeout=0.01)
        later = registry.nowait["sim"]
        exists, two = later.wait("k"), later.wait("k", equals=2)
        sim["k"] = None
        assert exists.result(LONG) is None
        gone = later.wait("k", equals=ABSENT)
        sim["k"] = 2
        del sim["k"]
        assert (two.result(LONG), gone.result(LONG)) == (2, ABSENT)

    def test_the_runtimes_segments_are_read_only(self, registry):
        for name in ("covey.nodes", "covey.jobs"):
            segment = registry[name]
            for write in (segment.delete, lambda s=segment: s.at("1").add("size")):
                with pytest.raises(covey.NotOwner):
                    write()
            with pytest.raises(covey.NotOwner):
                del registry[name]


class TestQueries:
    @pytest.mark.parametrize("unrelated", [0, 300])  # with and without the index of keys
    def test_all_eight_modes_for_tokens_and_keys(self, registry, sim, unrelated):
        sets = {"A": "x", "B": "xy", "C": "xyz", "D": "z"}
        with registry.batch() as batch:
            for label, names in sets.items():
                batch["sim"].at(*names).put(dict.fromkeys(names, label))
            for i in range(unrelated):
                batch["sim"].at(str(i))["other"] = ""
        label_of = {frozenset(names): label for label, names in sets.items()}

        def labels(records):
            return "".join(label_of.get(record.tokens, "") for record in records)

        for mode, found in {"all": "BC", "any": "ABC", "exact": "B", "only": "AB"}.items():
            rest = "".join(label for label in sets if label not in found)
            for match, expected in ((mode, found), (f"not_{mode}", rest)):
                assert labels(sim.find(tokens=["x", "y"], match=match)) == expected
                assert labels(sim.find(keys=["x", "y"], key_match=match)) == expected
                assert labels(sim.find(match=match, key_match=match)) == "ABCD"
        del sim.at("z")["z"]
        sim.at("x")["z"] = "C"
        assert labels(sim.find(keys="z")) == labels(sim.find(where={"z": "C"})) == "AC"

    def test_records_hold_the_listed_keys_or_the_others(self, sim):
        sim.at("run").put({"step": 1, "loss": 2})
        assert sim.find(keys="step") == [covey.Record(frozenset({"run"}), {"step": 1})]
        assert sim.find(keys="step", key_match="not_exact")[0].values == {"loss": 2}
        assert sim.count(where={"step": 1.0}) == 0
        assert sim.count(where={"step": 1, "done": ABSENT}) == 1
        assert isinstance(sim.find(), covey.Table)

    def test_put_all_and_delete_count_containers(self, registry, sim):
        for rank in "012":
            sim.at("run", rank).put({"step": int(rank), "loss": 1})
        before = registry.revision
        assert sim.put_all({"stop": True}, tokens=["0", "1"], match="any") == 2
        assert sim.delete(keys=["loss", "stop"]) == 3
        assert sim.delete(tokens="run", where={"step": 1}) == 1
        assert [record.values for record in sim.find()] == [{"step": 0}, {"step": 2}]
        assert registry.revision == before + 3


class TestSubscriptions:
    def test_events(self, registry, sim):
        box, tokens, start = sim.at("a"), frozenset("a"), registry.revision
        box["x"] = 1
        events = sim.subscribe(existing=True)
        box.put({"x": 1, "y": [2]})
        box.put({"y": 3}, if_exists="append")
        del registry["sim"]
        seen = unread(events)
        assert seen == [
            covey.Event("existing", tokens, "x", 1, ABSENT, start + 1),
            covey.Event("change", tokens, "x", 1, 1, start + 2),
            covey.Event("add", tokens, "y", [2], ABSENT, start + 2),
            covey.Event("change", tokens, "y", [2, 3], [2], start + 3),
            covey.Event("delete", tokens, "x", ABSENT, 1, start + 4),
            covey.Event("delete", tokens, "y", ABSENT, [2, 3], start + 4),
        ]
        with pytest.raises(dataclasses.FrozenInstanceError):
            seen[0].key = "z"

    def test_filters(self, sim):
        deletions, to_none, from_one = (
            sim.subscribe(**only) for only in ({"kinds": "delete"}, {"value": None}, {"old": 1})
        )
        for value in (1, None, 1.0, 2):
            sim["k"] = value
        del sim["k"]
        assert brief(deletions) == [("delete", "k", ABSENT)]
        assert brief(to_none) == brief(from_one) == [("change", "k", None)]

    def test_after_a_trigger(self, sim):
        go = sim.trigger("go", equals=1)
        events = sim.subscribe(keys="x", after=go, existing=True)
        for key in ("x", "x", "go", "x"):
            sim.add(key)
        assert brief(events) == [("existing", "x", 2), ("change", "x", 3)]
        late = sim.subscribe(keys="x", after=go)
        sim.add("x")
        assert brief(late) == [("change", "x", 4)]

    def test_ends_with_a_trigger_that_never_fired(self, sim):
        with sim.trigger("go", equals=1) as go:
            events = sim.subscribe(after=go)
        assert list(events) == []

    def test_a_name_is_shared_until_the_last_leaves(self, registry, sim):
        first, second = (sim.subscribe(keys=keys, name="n") for keys in (["a", "b"], ["b", "a"]))
        for other in (lambda: sim.subscribe(name="n"), lambda: sim.trigger("a", name="n")):
            with pytest.raises(covey.AlreadyExists):
                other()
        (watch,) = registry.watches()
        assert (watch.id, watch.id, watch.kind) == (first.id, second.id, "subscription")
        assert (watch.name, watch.segment, len(watch.owners)) == ("n", "sim", 2)
        sim["a"] = 1
        assert brief(first) == [("add", "a", 1)]
        first.cancel()
        sim["b"] = 2
        assert brief(second) == [("add", "a", 1), ("add", "b", 2)]
        second.cancel()
        assert registry.watches() == []

    def test_cancel_ends_a_blocked_reader(self, sim):
        with concurrent.futures.ThreadPoolExecutor() as pool, sim.subscribe() as events:
            reading = pool.submit(list, events)
        assert reading.result(LONG) == []
        events.cancel()
        with pytest.raises(covey.Cancelled):
            events.get()

    def test_cancel_by_name_comes_after_earlier_events(self, registry, sim):
        events = sim.subscribe(name="n")
        sim["x"] = 1
        registry.cancel("n")
        sim["x"] = 2
        assert [event.value for event in events] == [1]

    def test_overflow_follows_the_events_within_the_limit(self, registry, sim):
        sim.put({str(i): i for i in range(20)})
        events = sim.subscribe(limit=5, existing=True)
        for _ in range(9):
            sim.add("n")
        seen = [events.get(LONG) for _ in range(25)]
        assert [event.value for event in seen[20:]] == [1, 2, 3, 4, 5]
        for read in (events.get, lambda: next(events)):
            with pytest.raises(covey.Overflow) as caught:
                read()
            assert caught.value.revision == seen[-1].revision
        assert registry.watches() == []

    @pytest.mark.parametrize("limit", [1, 300])
    def test_a_reader_that_keeps_up_never_overflows(self, sim, limit):
        called = queue.SimpleQueue()
        events = sim.subscribe(limit=limit)
        sim.subscribe(called.put, limit=limit)
        for turn in range(4):
            sim.put({str(i): turn for i in range(limit)})
            for _ in range(limit):
                assert events.get(LONG) == called.get(timeout=LONG)

    def test_threads_that_share_one_get_each_event_once(self, registry, sim):
        events = sim.subscribe(keys="n")
        with concurrent.futures.ThreadPoolExecutor(8) as pool:
            readers = [pool.submit(list, events) for _ in range(4)]
            assert sorted(pool.map(lambda _: sim.add("n"), range(400))) == list(range(1, 401))
            registry.cancel(events.id)
        seen = [event.value for reader in readers for event in reader.result()]
        assert sorted(seen) == list(range(1, 401))

    def test_asyncio(self, registry, sim):
        async def main():
            events, trigger = sim.subscribe(keys="n"), sim.trigger("n", at_least=2)
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(anext(events), 0.01)
            assert [await registry.nowait["sim"].add("n") for _ in range(2)] == [1, 2]
            await registry.nowait.cancel(events.id)
            assert [event.value async for event in events] == [1, 2]
            assert (await trigger).counters == (await trigger).counters == {"n": 2}

        asyncio.run(main())


class TestCallbacks:
    def test_may_call_the_api_and_raise(self, registry, sim, caplog):
        def relay(event):
            registry.nowait["sim"].put({"copy": event.value}).result()
            raise RuntimeError("in a callback")

        with sim.subscribe(relay, keys="n") as relaying:
            for _ in range(3):
                sim.add("n")
            assert sim.wait("copy", equals=3, timeout=LONG) == 3
            with pytest.raises(covey.InvalidArgument):
                relaying.get()
        assert "in a callback" in caplog.text

    @pytest.mark.parametrize("by_name", [False, True])
    def test_may_cancel_themselves(self, registry, sim, by_name):
        seen, finished = [], threading.Event()

        def once(event):
            seen.append(event.key)
            registry.cancel("once") if by_name else subscription.cancel()

        subscription = sim.subscribe(once, name="once")
        sim.subscribe(lambda _: finished.set(), keys="c")
        sim.put({"a": 1, "b": 2})
        sim["c"] = 3
        assert finished.wait(LONG)
        assert seen == ["a"]

    def test_that_fall_behind_are_reported(self, registry, sim, caplog):
        called = queue.SimpleQueue()
        sim.subscribe(called.put, limit=2)
        sim.put(dict.fromkeys("abc"))
        assert [called.get(timeout=LONG).key for _ in range(2)] == ["a", "b"]
        assert registry.nowait.watches().result(LONG) == []
        assert "fallen behind" in caplog.text

    def test_of_triggers(self, sim):
        called = queue.SimpleQueue()
        trigger = sim.trigger("n", equals=0, callback=called.put)
        assert called.get(timeout=LONG) == trigger.wait(LONG)
        sim.trigger("n", equals=1, repeat=True, callback=called.put)
        for value in (1, 0, 1):
            sim["n"] = value
        assert [called.get(timeout=LONG).counters for _ in range(2)] == [{"n": 1}] * 2


class TestTriggers:
    def test_a_one_shot_carries_one_revision(self, registry, sim):
        trigger = sim.trigger("done", at_least=2, snapshot={"keys": "energy"})
        for rank in "012":
            sim.at(rank)["energy"] = float(rank)
            sim.add("done")
        firing = trigger.wait(LONG)
        assert (firing.revision, firing.counters) == (registry.revision - 2, {"done": 2})
        assert [record.values for record in firing.records] == [{"energy": 0.0}, {"energy": 1.0}]
        assert trigger.wait(0) == firing
        assert registry.watches() == []

    def test_fire_when_the_condition_becomes_true(self, sim):
        level = sim.trigger("a", at_least=1, repeat=True)
        agree = sim.trigger("a", "b", repeat=True)
        zero = sim.trigger("a", "b", equals=0, repeat=True)
        for key, value in [("a", 0), ("a", 1), ("b", 1), ("a", 2.5), ("a", "x"), ("a", 1)]:
            sim[key] = value
        assert [firing.counters for firing in unread(level)] == [{"a": 1}] * 2
        assert [firing.counters for firing in unread(agree)] == [{"a": 1, "b": 1}] * 2
        assert [(f.counters, f.records) for f in unread(zero)] == [({"a": 0, "b": 0}, None)]

    def test_joining_a_named_one_shot_gives_its_firing(self, sim):
        first = sim.trigger("n", equals=1, name="t")
        sim.add("n")
        sim.add("n")
        assert first.wait(LONG) == sim.trigger("n", equals=1, name="t").wait(LONG)

    def test_cancelling_succeeds_and_the_unknown_raise(self, registry, sim):
        by_id, by_name = sim.trigger("n"), sim.trigger("n", name="t")
        registry.cancel(by_id.id)
        registry.cancel("t")
        for trigger in (by_id, by_name):
            with pytest.raises(covey.Cancelled):
                trigger.wait(LONG)
        for unknown in (by_id.id, "t", "", -1):
            with pytest.raises(covey.NotFound):
                registry.cancel(unknown)
            assert sim.get("n") is None


class TestBatches:
    def test_apply_at_one_revision_with_a_result_each(self, registry, sim):
        events, before = sim.subscribe(), registry.revision
        never = sim.trigger("n", equals=1)
        with registry.batch() as batch:
            batch["sim"]["phase"] = "cool"
            results = [batch["sim"].add("n"), batch["sim"].add("n"), batch["sim"].get("no", 7)]
            results += [batch["sim"]["phase"], batch["sim"].count()]
            assert (results[0].done(), sim.get("n")) == (False, None)
            with pytest.raises(covey.InvalidArgument, match="after it"):
                results[1].result()
        assert not concurrent.futures.wait(results, 0).not_done
        assert [result.result() for result in results] == [1, 2, 7, "cool", 1]
        assert [event.revision for event in unread(events)] == [before + 1] * 3
        assert unread(never) == []
        with pytest.raises(covey.InvalidArgument, match="has ended"):
            batch["sim"]["late"] = 1

    def test_a_failure_undoes_data_and_watches(self, registry, sim):
        sim.put({"a": 1, "log": [1]})
        events = sim.subscribe(name="kept")
        before = (registry.revision, sim.find(), registry.watches())
        with pytest.raises(covey.Conflict), registry.batch() as batch:
            batch.cancel("kept")
            made = batch["sim"].subscribe(print, keys="a", name="kept")
            batch["sim"].trigger("a")
            batch["sim"].put({"log": 2}, if_exists="append")
            del batch["sim"]
            batch["other"].at("t")["b"] = 2
            batch["sim"].compare_and_set("a", 1, 2)
        assert isinstance(made.exception(), covey.Conflict)
        assert (registry.revision, sim.find(), registry.watches()) == before
        sim["a"] = 3
        assert (brief(events), own_segments(registry)) == ([("change", "a", 3)], ["sim"])

    def test_an_exception_discards_one(self, registry, sim):
        with pytest.raises(ZeroDivisionError), registry.batch() as batch:
            result = batch["sim"].add("n")
            batch["sim"]["x"] = 1 / 0
        assert (result.cancelled(), sim) == (True, {})

    def test_hold_watches(self, registry, sim):
        old = sim.subscribe()
        with registry.batch() as batch:
            batch.cancel(old.id)
            batch["sim"]["a"] = 1
            events = batch["sim"].subscribe(existing=True)
            trigger = batch["sim"].trigger("b", equals=2)
            following = batch["sim"].subscribe(after=trigger)
            batch["sim"]["b"] = 2
        sim["c"] = 3
        assert list(old) == []
        assert brief(events.result()) == [("existing", "a", 1), ("add", "b", 2), ("add", "c", 3)]
        assert trigger.result().wait(LONG).counters == {"b": 2}
        assert brief(following.result()) == [("add", "c", 3)]

    def test_capture_no_other_threads_calls(self, registry, sim):
        with registry.batch() as batch, concurrent.futures.ThreadPoolExecutor() as pool:
            batch["sim"].add("n", 10)
            assert pool.submit(sim.add, "n").result(LONG) == 1
        assert sim["n"] == 11


class TestNowait:
    def test_keeps_order_and_errors_go_to_futures(self, registry, sim):
        later = registry.nowait["sim"]
        sums = [later.add("n") for _ in range(200)]
        later["m"] = 1
        missing, events = later["no"], later.subscribe(keys="m", existing=True)
        assert sim["n"] == 200
        assert [future.result(LONG) for future in sums] == list(range(1, 201))
        assert isinstance(missing.exception(LONG), covey.NotFound)
        assert brief(events.result(LONG)) == [("existing", "m", 1)]

    def test_a_wait_times_out_or_is_withdrawn(self, registry):
        later = registry.nowait["sim"]
        assert isinstance(later.wait("k", timeout=0.01).exception(LONG), covey.Timeout)
        assert later.wait("k").cancel()
