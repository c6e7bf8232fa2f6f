"""Talking a user through `twlive calibrate`: prompts on stderr, the outcome on stdout."""

import logging
import sys
import threading
import time
from pathlib import Path

import numpy as np

from twlive.calibration.file import SavedCalibration, dumps
from twlive.calibration.reflector import ArrayFit, check_places, fit_array
from twlive.calibration.state import Calibration
from twlive.calibration.stillness import Scan
from twlive.calibration.walk.fit import MIN_WALK_S, WalkFit, check_sensor
from twlive.calibration.walk.spot import STAND_S, StandingSpot
from twlive.errors import UserError
from twlive.files.take import open_take
from twlive.ranging.background import fit_background
from twlive.sensor.description import SensorDescription
from twlive.service.calibrating import (
    Reporter,
    install,
    learn_from_walk,
    measure,
    read_walk,
    setup_in_force,
    watch_walk,
)
from twlive.service.progress import Phase
from twlive.setup import Setup
from twlive.support.atomic import check_output, replacing
from twlive.support.kinds import CALIBRATION

log = logging.getLogger(__name__)

_PATIENCE_S = 35.0
"""The tracker of a daemon that has just started needs up to 30 s to find a room clear."""


def empty_room(control: Path, countdown_s: int, duration_s: float, force: bool = False) -> None:
    with Reporter(control, "background") as reporter:
        setup_in_force(control)
        _count_down(reporter, countdown_s, "Leave the sensor's view, on both sides of the wall.")
        setup, scan = _measure(control, reporter, duration_s, force, is_empty=True)
        measured = SavedCalibration(setup.sensor, Calibration(scan.mean()))
        _, until_restart = install(control, measured)
        outcome = f"The background is now the mean of {len(scan.tones)} frames"
        outcome += "." if force else ", in which no one was seen."
        last = setup.calibration.background
        if last is not None and (range_m := scan.newcomer_m(last)) is not None:
            outcome += (
                f"\nIt differs from the last one, most at {range_m:.1f} m. Whatever is there now "
                "counts as the room: if that is someone, calibrate again without them."
            )
        _conclude(reporter, outcome, _lasting(until_restart))


def walk(control: Path, place: str, countdown_s: int, duration_s: float) -> None:
    spot_m = _parse_spot(place)
    with Reporter(control, "walk") as reporter:
        setup = setup_in_force(control)
        check_sensor(setup.sensor, setup.calibration)
        if duration_s < MIN_WALK_S:
            raise UserError(f"a walk needs a --duration of {MIN_WALK_S:g} s or more. 60 is best.")
        _count_down(
            reporter,
            countdown_s,
            f"Stand at x={spot_m[0]:g} z={spot_m[1]:g} m, alone, and face the sensor. Stay there "
            f"for {STAND_S:g} s or more after the countdown, then walk about.",
        )
        _prompt(reporter, "measuring", "Stand still.", STAND_S)
        task = (
            f"Now walk to and fro and from side to side for {duration_s:g} s, "
            "1 to 3 m from the sensor."
        )
        cue = threading.Timer(STAND_S, _prompt, (reporter, "measuring", task, duration_s))
        cue.start()
        try:
            walked = watch_walk(control, STAND_S + duration_s)
        finally:
            cue.cancel()
            cue.join()
        _prompt(reporter, "measuring", "You can stop walking. The array is being fitted.")
        fit, lasting = learn_from_walk(spot_m, *walked), ""
        if fit.is_better:
            measured = SavedCalibration(walked[0].sensor, Calibration(correction=fit.correction))
            lasting = _lasting(install(control, measured)[1])
        _conclude(reporter, _describe_walk(fit), lasting)


def recorded_walk(place: str, take: Path, output: Path) -> None:
    spot_m = _parse_spot(place)
    check_output(output, CALIBRATION)
    setup, tones, time_s = read_walk(open_take(take))
    fit = learn_from_walk(spot_m, setup, tones, time_s)
    calibration = Calibration(setup.calibration.background, fit.correction)
    with replacing(output, CALIBRATION) as draft:
        draft.write(dumps(SavedCalibration(setup.sensor, calibration)))
    print(_describe_walk(fit))
    print(f"Wrote {output}. Give it to `twlive-replay` as --calibration.")


def reflector(
    control: Path, places: list[str], countdown_s: int, duration_s: float, force: bool = False
) -> None:
    places_m = np.array([_parse_place(at, "X,Y,Z", "--reflector -0.5,0.3,1.5") for at in places])
    check_places(places_m)
    with Reporter(control, "reflector") as reporter:
        setup = setup_in_force(control)
        background = setup.calibration.required_background()
        echoes = []
        for number, (x_m, y_m, z_m) in enumerate(places_m, 1):
            task = f"Place {number}: put the target at x={x_m:g} y={y_m:g} z={z_m:g} m."
            if sys.stdin.isatty():
                reporter.say("countdown", task)
                log.info("%s Then press Enter.", task)
                sys.stdin.readline()
                task = "Leave the sensor's view."
            _count_down(reporter, countdown_s, task)
            _, scan = _measure(control, reporter, duration_s, force)
            if scan.sensor != setup.sensor:
                raise UserError("the sensor's pairs or tones changed meanwhile. Start again.")
            echoes.append(fit_background(scan.mean(), background).residual)
        fit, *rivals = fit_array(setup.sensor, places_m, np.array(echoes), setup.mounting)
        calibration = Calibration(correction=fit.correction)
        in_force, until_restart = install(
            control, SavedCalibration(setup.sensor, calibration, fit.mounting)
        )
        _print_pairs(setup.sensor, fit)
        lines = [
            f"Coherence: {fit.coherence_before:.2f} uncorrected, {fit.coherence:.2f} corrected.",
            f"Mounting: {fit.mounting}.",
        ]
        if in_force != fit.mounting:
            lines.append(f"The config's [mounting] sets {in_force} instead. Remove it.")
        elif fit.mounting != setup.mounting:
            lines.append(f"It replaces {setup.mounting}, which was assumed until now.")
        for rival in (each.mounting for each in rivals):
            lines.append(f"These places fit {rival} too. Add one that is out of line with them.")
        _conclude(reporter, *lines, _lasting(until_restart))


def _conclude(reporter: Reporter, *lines: str) -> None:
    """The viewer's page gets all that the terminal does."""
    outcome = "\n".join(filter(None, lines))
    reporter.say("done", outcome.replace("\n", " "))
    print(outcome)


def _parse_place(text: str, axes: str, example: str) -> list[float]:
    try:
        place_m = [float(part) for part in text.split(",")]
    except ValueError:
        place_m = []
    if len(place_m) != len(axes.split(",")):
        raise UserError(f"{text!r} is not a place. Give {axes} in metres, such as {example}.")
    return place_m


def _parse_spot(text: str) -> tuple[float, float]:
    spot = StandingSpot(*_parse_place(text, "X,Z", "--walk -0.5,2"))
    return spot.x_m, spot.z_m


def _prompt(reporter: Reporter, phase: Phase, task: str, lasts_s: float | None = None) -> None:
    """In the terminal, and on the viewer's page."""
    log.info("%s", task)
    reporter.say(phase, task, lasts_s)


def _count_down(reporter: Reporter, countdown_s: int, task: str) -> None:
    _prompt(reporter, "countdown", task, countdown_s)
    for left_s in range(countdown_s, 0, -1):
        if left_s == countdown_s or left_s <= 3 or left_s % 5 == 0:
            log.info("Measuring in %d s", left_s)
        time.sleep(1)


def _measure(
    control: Path, reporter: Reporter, duration_s: float, force: bool, is_empty: bool = False
) -> tuple[Setup, Scan]:
    """The daemon's setup, and the frames, once nothing in them moves.

    The tracker's verdict counts only if the room `is_empty`: it may take a reflector that has just
    been carried in for the person who carried it.
    """
    task, waited_s = "Stay out of the sensor's view.", 0.0
    while True:
        _prompt(reporter, "measuring", task, duration_s)
        setup, scan, range_m, is_occupied = measure(control, duration_s)
        waited_s += max(float(scan.time_s[-1]), 1.0)
        sign = "someone is tracked in the room" if is_empty and is_occupied else None
        if range_m is not None:
            sign = f"something moved {range_m:.1f} m from the sensor as a person would"
        if force or not sign or waited_s >= _PATIENCE_S:
            break
        task = f"Stay out. The room is being measured again, since {sign}."
    log.info("You can come back.")
    if sign and not force:
        raise UserError(
            f"{sign}, so the calibration is unchanged. Clear people and pets from both sides of "
            "the wall and try again. If it is only a curtain or the like, add --force."
        )
    return setup, scan


def _describe_walk(fit: WalkFit) -> str:
    figures = (
        f"Coherence on held-out parts of {fit.walked_s:.0f} s of walking: "
        f"{fit.coherence_before:.2f} as it was, {fit.coherence:.2f} corrected."
    )
    if fit.is_better:
        return f"{figures} The correction is kept."
    return f"{figures} That is no clear gain, so the array is left as it was."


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
