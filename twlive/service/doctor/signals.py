"""A live sensor's signals: their flaws, and whether they are as twlive assumes."""

from collections.abc import Iterator

import numpy as np

from twlive.pipeline import Chain, Setup
from twlive.ranging.background import fit_background
from twlive.ranging.band import BAND_LIMITED
from twlive.sensor.antennas import INTERNAL_DELAY_S, PRO_PAIRS
from twlive.sensor.description import WALABOT_PRO
from twlive.sensor.frame import Frame
from twlive.service.doctor.finding import REFLECTOR, REPORT, Finding, judge
from twlive.service.doctor.probe import Burst
from twlive.support.arrays import Complexes

_COUPLING_NS = (0.4, 0.9)
"""Where the median pair's direct coupling may peak. On public traces most do at 0.53 to 0.64."""
_LONGEST_SWEEP_MS = 100.0
"""The longest sweep that the pipeline is known, in simulation, to correct a walker's place for."""
_DELAY_POINTS = 4096


def check_assumptions(burst: Burst) -> Iterator[Finding]:
    yield from _record(burst)
    yield from _coupling(burst)
    yield _steadiness(burst.tones)
    yield _timing(burst)


def check_flaws(burst: Burst, setup: Setup) -> Iterator[Finding]:
    """As the daemon would name them. Only a ripple needs a background to show."""
    chain = Chain(setup)
    sentences: dict[str, str] = {}
    for seq, (tones, ended_s) in enumerate(zip(burst.tones, burst.trigger_s[:, 1], strict=True)):
        record = chain.run(Frame(seq, 0, round(1e9 * ended_s), tones))
        sentences |= {fault.flag: fault.sentence for fault in record.faults}
    for flag, sentence in sentences.items():
        flaw, _, fix = sentence.partition(". ")
        yield Finding("warn", flag.replace("_", " "), flaw, fix)
    if not sentences:
        detail = f"no dead or noisy pair, interference or jitter in {len(burst.tones)} frames"
        yield Finding("ok", "signals", detail)


def _record(burst: Burst) -> Iterator[Finding]:
    sensor = burst.sensor
    low_ghz, high_ghz = (edge_hz / 1e9 for edge_hz in sensor.band_hz)
    usual = sensor.tones == WALABOT_PRO.tones and np.allclose(sensor.band_hz, WALABOT_PRO.band_hz)
    yield judge(
        usual,
        "band",
        f"{sensor.tones} tones, {low_ghz:.3f} to {high_ghz:.3f} GHz, "
        f"in {sensor.samples} samples at {sensor.rate_hz / 1e9:g} GS/s",
        'The shipped model needs the 137 tones of profile = "sensor". Use that, or train a model.',
    )
    yield judge(
        burst.out_of_band <= BAND_LIMITED,
        "band limit",
        f"the tones hold all but {burst.out_of_band:.0e} of the energy",
        f"Frames then take a slower path, and recordings keep the tones alone. {REPORT}",
    )
    yield judge(
        abs(burst.first_time_s) * sensor.rate_hz < 1,
        "time axis",
        f"starts at {burst.first_time_s * 1e9:.3g} ns",
        f"Ranges assume that it starts at 0. {REFLECTOR}",
    )
    order = "by transmitter, then receiver"
    if sensor.pairs != PRO_PAIRS:
        order = " ".join(f"{tx}-{rx}" for tx, rx in sensor.pairs)
    yield Finding("note", "pair order", order)
    heard = burst.tones[0][burst.tones[0].any(axis=1)]  # dead pairs may all give zeros
    distinct = len(np.unique(heard, axis=0))
    detail = f"{distinct} different signals from {len(heard)} pairs"
    yield judge(distinct == len(heard), "buffers", detail, REPORT, "fail")


def _coupling(burst: Burst) -> Iterator[Finding]:
    envelope = np.abs(np.fft.ifft(burst.tones.mean(axis=0), _DELAY_POINTS))
    delay_ns = np.arange(_DELAY_POINTS) / _DELAY_POINTS / burst.sensor.step_hz * 1e9
    # A near wall may outshine the coupling, but lies later than this.
    peak_ns = delay_ns[envelope[:, delay_ns < 2.0].argmax(axis=1)]
    median_ns = np.median(peak_ns)
    yield judge(
        _COUPLING_NS[0] <= median_ns <= _COUPLING_NS[1],
        "internal delay",
        f"the coupling peaks at {median_ns:.2f} ns ({peak_ns.min():.2f} to {peak_ns.max():.2f}), "
        f"and {INTERNAL_DELAY_S * 1e9:g} ns is assumed",
        f"Ranges will be off. {REFLECTOR}",
    )
    yield Finding("note", "pair delays", "only a reflector shows if the pairs agree", REFLECTOR)


def _steadiness(tones: Complexes) -> Finding:
    """The coupling is still and strong. A motion filter would erase it, and a still person too."""
    late = tones[len(tones) // 2 - 1 :]
    residuals = [fit_background(frame, late[0]).residual for frame in late[1:]]
    change = np.mean(np.sum(np.abs(residuals) ** 2, axis=(1, 2)))
    share = change / np.mean(np.sum(np.abs(late) ** 2, axis=(1, 2)))
    return judge(
        bool(share < 0.5),
        "motion filter",
        f"{'off' if share < 0.5 else 'seems on'}: "
        f"frames differ by {10 * np.log10(share + 1e-30):.0f} dB of their energy",
        f"The SDK was asked for FILTER_TYPE_NONE. Keep the sensor still and try again. {REPORT}",
    )


def _timing(burst: Burst) -> Finding:
    """The SDK may sweep inside either call, so only their sum bounds the sweep."""
    trigger_ms, get_signal_ms = 1e3 * np.median(np.diff(burst.trigger_s, axis=1), axis=0)
    rate_hz = 1 / np.median(np.diff(burst.trigger_s[:, 0]))
    return judge(
        bool(trigger_ms + get_signal_ms < _LONGEST_SWEEP_MS),
        "trigger",
        f"Trigger takes {trigger_ms:.1f} ms and all GetSignal calls {get_signal_ms:.1f} ms; "
        f"{rate_hz:.1f} frames a second",
        "If the sweep fills that time, someone who walks may be smeared and misplaced.",
        "note",
    )
