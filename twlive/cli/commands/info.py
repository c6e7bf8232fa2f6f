import json

from twlive.cli.options import AsJson, Background, File

_LISTED_GAPS = 10


def command(
    file: File,
    background: Background = None,
    as_json: AsJson = False,
) -> None:
    """Describe a file: its frames, gaps, pairs, band and strongest echo."""
    from twlive.files.summary import summarise
    from twlive.files.take import open_take

    summary = summarise(open_take(file, background))
    if as_json:
        print(json.dumps(summary))
        return
    low_hz, high_hz = summary["band_hz"]
    untimed = "at unknown times, which `twlive import --rate HZ` supplies"
    span = untimed if summary["no_time"] else f"over {summary['duration_s']:.2f} s"
    echo_m, gaps = summary.get("strongest_echo_m"), summary["gaps"]
    lines = {
        "format": summary["format"],
        "frames": f"{summary['frames']}, {span}",
        "pairs": f"{summary['pairs']}"
        + ", which give range but no direction" * summary["range_only"],
        "samples": f"{summary['samples']}, at {summary['sample_rate_hz'] / 1e9:g} GS/s",
        "tones": summary["tones"],
        "band": f"{low_hz / 1e9:.3f} to {high_hz / 1e9:.3f} GHz",
        "background": "yes" if summary["background"] else "none, so only what moves can be imaged",
        "strongest echo": echo_m is not None and f"{echo_m:.2f} m",
        "model": summary.get("model"),
        "gaps": gaps and f"{len(gaps)}, with {summary['missing_frames']} frames missing",
    }
    for label, value in lines.items():
        if value:
            print(f"{label:16}{value}")
    for gap in gaps[:_LISTED_GAPS]:
        cause = f"{gap['missing']} frames missing" if gap["missing"] else "a pause"
        print(f"{'':16}at {gap['at_s']:.2f} s, for {gap['length_s']:.2f} s: {cause}")
    if len(gaps) > _LISTED_GAPS:
        print(f"{'':16}--json lists them all")
