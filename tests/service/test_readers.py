"""The daemon forms images only while somebody reads them."""

from dataclasses import replace

import numpy as np

from tests.stream.rig import hear, listener, publisher, result, until
from twlive.pipeline import Chain
from twlive.result import NOT_FORMED
from twlive.simulation import Reflector, Scene, simulate
from twlive.simulation.scenes import demo_scene


def test_tracks_do_not_depend_on_who_reads_the_images():
    take = simulate(demo_scene(), 12, 10)
    always, at_times = Chain(take.setup()), Chain(take.setup())
    for frame in take.frames():
        at_times.wants_images = frame.seq // 25 % 2 == 1
        full, thrifty = always.process(frame), at_times.process(frame)
        assert (thrifty.tracks, thrifty.occupancy) == (full.tracks, full.occupancy)
        assert np.array_equal(thrifty.raw, full.raw if at_times.wants_images else NOT_FORMED)
    assert full.tracks


def test_an_image_that_was_not_formed_is_not_sent_to_someone_who_has_just_subscribed():
    with publisher() as source, listener(source.endpoint, b"tracks ") as socket:
        until(lambda: source.publish(result()) or socket.poll(10))
        assert not source.wants_images()
        with listener(source.endpoint, b"raw ") as images:
            until(lambda: source.wanted(("raw",)))
            source.publish(replace(result(1), raw=NOT_FORMED))
            assert source.wants_images()
            source.publish(result(2))
            assert hear(images)[1]["seq"] == 2


def test_a_reader_who_paints_on_one_frame_spoils_no_other():
    """While nothing moves, several frames have one integrated picture."""
    take = simulate(Scene((Reflector((0.3, 0, 2.5), 0.1),)), 6, 20)
    careful, painter = Chain(take.setup()), Chain(take.setup())
    means = []
    for frame in take.frames():
        record, expected = painter.run(frame), careful.run(frame)
        assert np.array_equal(record.steady.image, expected.steady.image)
        record.steady.image[:] = -1
        means.append(record.integrated.mono_ns)
    assert len(set(means)) < 0.6 * len(means)
    assert np.diff(means).max() <= 0.2e9
