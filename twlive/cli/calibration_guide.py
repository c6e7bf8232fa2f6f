"""Talking a user through `twlive calibrate`: prompts on stderr, the outcome on stdout."""

import logging
import sys
import time
from pathlib import Path

import numpy as np

from twlive.arrays import Reals
from twlive.calibration.file import SavedCalibration
from twlive.calibration.reflector import ArrayFit, check_places, describe, fit_array
from twlive.calibration.state import Calibration
from twlive.errors import UserError
from twlive.sensor.description import SensorDescription
from twlive.service.calibrating import (
    Measurement,
    Reporter,
    background_of,
    install,
    measure,
    setup_in_force,
)

log = logging.getLogger(__name__)


def empty_room(control: Path, countdown_s: int, duration_s: float) -> None:
    with Reporter(control, "background") as reporter:
        setup_in_force(control)
        _count_down(reporter, "Leave the sensor's view, on both sides of the wall.", countdown_s)
        room = _measure(control, reporter, duration_s)
        measured = SavedCalibration(room.setup.sensor, Calibration(room.mean))
        _, until_restart = install(control, measured)
        outcome = (
            f"The background is now the mean of {len(room.tones)} frames, in which nothing moved."
        )
        reporter.say("done", outcome)
    print(outcome)
    if (range_m := room.newcomer_m) is not None:
        print(
            f"It differs from the last one, most at {range_m:.1f} m. Whatever is there now counts "
            "as the room: if that is someone, calibrate again without them."
        )
    print(_lasting(until_restart))


def reflector(control: Path, places: list[str], countdown_s: int, duration_s: float) -> None:
    places_m = np.array([_parse_place(place) for place in places])
    check_places(places_m)
    with Reporter(control, "reflector") as reporter:
        setup = setup_in_force(control)
        background_of(setup)
        echoes = []
        for number, (x_m, y_m, z_m) in enumerate(places_m, 1):
            task = f"Place {number}: put the target at x={x_m:g} y={y_m:g} z={z_m:g} m."
            if sys.stdin.isatty():
                reporter.say("countdown", task)
                log.info("%s Then press Enter.", task)
                sys.stdin.readline()
                task = "Leave the sensor's view."
            _count_down(reporter, task, countdown_s)
            sighting = _measure(control, reporter, duration_s)
            if sighting.setup.sensor != setup.sensor:
                raise UserError("the sensor's pairs or tones changed meanwhile. Start again.")
            echoes.append(sighting.echo)
        fit, *rivals = fit_array(setup.sensor, places_m, np.array(echoes), setup.mounting)
        calibration = Calibration(correction=fit.correction)
        in_force, until_restart = install(
            control, SavedCalibration(setup.sensor, calibration, fit.mounting)
        )
        outcome = (
            f"Coherence: {fit.coherence_before:.2f} uncorrected, {fit.coherence:.2f} corrected."
        )
        reporter.say("done", outcome)

    _print_pairs(setup.sensor, fit)
    print(outcome)
    print(f"Mounting: {describe(fit.mounting)}.")
    if in_force != fit.mounting:
        print(f"The config's [mounting] overrides that with {describe(in_force)}. Remove it.")
    elif fit.mounting != setup.mounting:
        print(f"It was taken to be {describe(setup.mounting)}. The images are now put right.")
    for rival in rivals:
        print(
            f"These places fit {describe(rival.mounting)} too. One more, out of line, would tell."
        )
    print(_lasting(until_restart))


def _parse_place(text: str) -> Reals:
    try:
        x_m, y_m, z_m = map(float, text.split(","))
    except ValueError as error:
        raise UserError(
            f"{text!r} is not a place. Give X,Y,Z in metres, such as --reflector -0.5,0.3,1.5."
        ) from error
    return np.array([x_m, y_m, z_m])


def _count_down(reporter: Reporter, task: str, countdown_s: int) -> None:
    log.info("%s", task)
    reporter.say("countdown", task, countdown_s)
    for left_s in range(countdown_s, 0, -1):
        if left_s == countdown_s or left_s <= 3 or left_s % 5 == 0:
            log.info("Measuring in %d s", left_s)
        time.sleep(1)


def _measure(control: Path, reporter: Reporter, duration_s: float) -> Measurement:
    log.info("Measuring")
    reporter.say("measuring", "Stay out of the sensor's view.", duration_s)
    return measure(control, duration_s)


def _print_pairs(sensor: SensorDescription, fit: ArrayFit) -> None:
    print("tx rx  delay ps  gain dB  phase °")
    for row in sorted(range(len(sensor.pairs)), key=sensor.pairs.__getitem__):
        (tx, rx), gain = sensor.pairs[row], fit.gain[row]
        print(
            f"{tx:2} {rx:2} {1e12 * fit.delay_s[row]:9.0f} {20 * np.log10(abs(gain)):8.1f} "
            f"{np.angle(gain, deg=True):8.0f}"
        )


def _lasting(until_restart: str | None) -> str:
    if until_restart:
        return f"This holds until the daemon restarts: {until_restart}"
    return "This holds after a restart too."
