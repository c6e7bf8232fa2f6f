"""What publishing costs, and whether a subscriber keeps up: `python -m tools.benchmarks.stream`.

The sensors are publishers in another process, each with its own loopback port. They send results
that the pipeline made of the demo scene beforehand, since twenty Pis would each do their own.
"""

import multiprocessing
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from multiprocessing.connection import Connection

import numpy as np
import typer
import zmq

from twlive.calibration.state import Calibration
from twlive.pipeline import Chain, Setup
from twlive.result import Result
from twlive.sensor.frame import Frame
from twlive.simulation.radar import Radar
from twlive.simulation.scenes import demo_scene
from twlive.stream import ResultMessage, Subscriber
from twlive.stream.messages import RESULT_TOPICS, Origin, pack_result
from twlive.stream.publisher import Publisher

RATE_HZ = 20
STALL_S = 10


def demo_results() -> list[Result]:
    radar = Radar(demo_scene())
    pipeline = Chain(Setup(radar.sensor, Calibration(radar.background())))
    frames = (Frame(i, 0, i * 10**9 // RATE_HZ, radar.tones(i / RATE_HZ)) for i in range(200))
    return [pipeline.process(frame) for frame in frames]


def run_sensors(count: int, seconds: float, results: list[Result], parent: Connection) -> None:
    with ExitStack() as stack:
        publishers = [
            stack.enter_context(Publisher("tcp://127.0.0.1:*", sensor=f"pi{i}", source="sim"))
            for i in range(count)
        ]
        parent.send([publisher.endpoint for publisher in publishers])
        time.sleep(1)  # for the subscribers to connect
        start_s = time.monotonic()
        for turn in range(round(seconds * RATE_HZ) * count):
            time.sleep(max(start_s + turn / count / RATE_HZ - time.monotonic(), 0))
            seq, sensor = divmod(turn, count)
            result = replace(results[seq % len(results)], seq=seq, mono_ns=time.monotonic_ns())
            publishers[sensor].publish(result)


@contextmanager
def sensors(count: int, seconds: float, results: list[Result]) -> Iterator[list[str]]:
    """Their endpoints."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(
        target=run_sensors, args=(count, seconds, results, theirs)
    )
    process.start()
    try:
        yield ours.recv()
    finally:
        process.join()


def frames_until_silence(subscriber: Subscriber) -> Iterator[ResultMessage]:
    while isinstance(frame := subscriber.receive(timeout_s=3), ResultMessage):
        yield frame


def age_ms(frame: ResultMessage) -> float:
    return (time.monotonic_ns() - frame.mono_ns) / 1e6


def spread(ages_ms: list[float]) -> str:
    return "median {:.2f} ms, 99 % {:.2f} ms".format(*np.percentile(ages_ms, [50, 99]))


def packing(results: list[Result]) -> None:
    def median_us(work: Callable[[Result], object]) -> float:
        times_ns = []
        for result in results * 10:
            start_ns = time.perf_counter_ns()
            work(result)
            times_ns.append(time.perf_counter_ns() - start_ns)
        return float(np.median(times_ns)) / 1000

    origin = Origin("pi", "sim")
    with Publisher("tcp://127.0.0.1:*", sensor="pi", source="sim") as publisher:
        print(f"publish, with no subscriber: {median_us(publisher.publish):.1f} µs")
    print(f"pack `frame` alone: {median_us(lambda r: pack_result(r, origin, ['frame'])):.1f} µs")
    print(f"pack {len(RESULT_TOPICS)} topics: {median_us(lambda r: pack_result(r, origin)):.1f} µs")


def many_sensors(count: int, seconds: float, results: list[Result], topic: str) -> None:
    ages_ms = []
    with (
        sensors(count, seconds, results) as endpoints,
        Subscriber(*endpoints, topics=topic) as subscriber,
    ):
        start_s = time.process_time()
        for frame in frames_until_silence(subscriber):
            ages_ms.append(age_ms(frame))
        load = (time.process_time() - start_s) / seconds
    print(
        f"{count} sensors at {RATE_HZ} frames/s, `{topic}`: {len(ages_ms)} of "
        f"{round(seconds * RATE_HZ) * count} frames; {spread(ages_ms)}; {load:.0%} of a core"
    )


def stall(results: list[Result]) -> None:
    """One subscriber reads throughout. Two more join it, and read nothing for `STALL_S`."""
    ages_ms: list[float] = []
    with ExitStack() as stack:
        (endpoint,) = stack.enter_context(sensors(1, 2 * STALL_S + 1, results))
        for frame in frames_until_silence(stack.enter_context(Subscriber(endpoint))):
            ages_ms.append(age_ms(frame))
            if frame.seq == STALL_S * RATE_HZ:
                newest = stack.enter_context(Subscriber(endpoint, newest=True))
                deaf = stack.enter_context(stack.enter_context(zmq.Context()).socket(zmq.SUB))
                deaf.rcvhwm = 1
                deaf.subscribe(b"")
                deaf.connect(endpoint)
            if frame.seq == 2 * STALL_S * RATE_HZ:
                woken = next(iter(newest))
                print(f"after a {STALL_S} s stall, the next frame is {age_ms(woken):.0f} ms old")
    half = STALL_S * RATE_HZ
    print(f"another subscriber, before the stall: {spread(ages_ms[:half])}")
    print(f"another subscriber, during the stall: {spread(ages_ms[half : 2 * half])}")


def main(count: int = 20, seconds: float = 20.0) -> None:
    results = demo_results()
    packing(results)
    for topic in ("frame", "tracks"):
        many_sensors(count, seconds, results, topic)
    stall(results)


if __name__ == "__main__":
    typer.run(main)
