"""The flaws in a live sensor's signals, as the daemon's own pipeline would name them."""

from collections.abc import Iterator

from twlive.pipeline import Pipeline, Setup
from twlive.sensor.frame import Frame
from twlive.service.doctor.finding import Finding
from twlive.service.doctor.probe import Burst


def check_flaws(burst: Burst, setup: Setup) -> Iterator[Finding]:
    """It needs no background, though a ripple shows only against one."""
    pipeline = Pipeline(setup)
    sentences: dict[str, str] = {}
    for seq, (tones, ended_s) in enumerate(zip(burst.tones, burst.trigger_s[:, 1], strict=True)):
        pipeline.process(Frame(seq, 0, round(1e9 * ended_s), tones))
        assert pipeline.outputs
        sentences |= dict(pipeline.outputs.faults)
    for flag, sentence in sentences.items():
        flaw, _, mend = sentence.partition(". ")
        yield Finding("warn", flag.replace("_", " "), flaw, mend)
    if not sentences:
        detail = f"no dead or noisy pair, interference or jitter in {len(burst.tones)} frames"
        yield Finding("ok", "signals", detail)
