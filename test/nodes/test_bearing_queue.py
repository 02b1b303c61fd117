import math

from twaa_uwb_localization.nodes.bearings import BearingQueue


def queue_with(*times):
    queue = BearingQueue(patience=0.05)
    for time in times:
        queue.add(time, 0, 0.1, 0.01)
    return queue


def test_a_range_waits_only_for_a_bearing_that_is_due():
    queue = queue_with(100.0, 100.1)
    assert not queue.awaits(100.19)
    assert queue.awaits(100.2) and queue.awaits(100.24)
    assert not queue.awaits(100.3)  # the stream has stopped


def test_a_later_bearing_to_another_gateway_ends_the_wait():
    queue = queue_with(100.0, 100.1)
    queue.add(100.22, 1, math.nan, math.nan)
    assert not queue.awaits(100.21)


def test_bearings_are_handed_over_once_and_never_early():
    queue = queue_with(100.0, 100.1, 100.2)
    assert queue.take(100.1)["time"].tolist() == [100.0, 100.1]
    assert queue.take(100.1) is None


def test_bearings_from_before_a_clock_jump_do_not_block_new_ones():
    assert queue_with(100.0, 50.0).take(50.0)["time"].tolist() == [50.0]


def test_the_first_ranges_wait_for_the_first_bearings():
    queue = queue_with()
    assert not queue.awaits(100.0)
    queue.expect(100.0)
    queue.add(100.0, 0, 0.1, 0.01)
    assert queue.awaits(100.0)  # other gateways may follow
    queue.add(100.01, 0, 0.1, 0.01)
    assert not queue.awaits(100.0)
