"""Results as pictures for a report: raw beside clean, on one scale for the whole take."""

import re
from array import array
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import GifImagePlugin, Image, ImageChops, ImageDraw, ImageFont

from twlive.files.timeline import ASSUMED_PERIOD_NS
from twlive.result import Result
from twlive.support.arrays import Reals
from twlive.support.atomic import replacing
from twlive.support.kinds import Kind

# One palette of 256 serves every picture: the colour map, then greys for the lettering.
_COLOURS = 224
_GREYS = 32
_PALETTE = (
    colormaps["inferno"](np.linspace(0, 1, _COLOURS), bytes=True)[:, :3].tobytes()
    + np.linspace(0, 255, _GREYS).astype(np.uint8).repeat(3).tobytes()
)
_GREY_INDEX = [_COLOURS + level * _GREYS // 256 for level in range(256)]

_WIDTH, _HEIGHT, _PANEL = 840, 430, 320
_WHOLE = (0, 0, _WIDTH, _HEIGHT)
_RAW_BOX = (64, 56, _PANEL, _PANEL)
"""Left, top, width and height in pixels."""
_CLEAN_BOX = (410, 56, _PANEL, _PANEL)
_CAPTION_BOX = (64, 8, 220, 18)
_BAR_BOX = (750, 56, 14, _PANEL)
_LEAST_PEAK = 20.0
"""Keeps an empty room dark, where scaling to its own peak would light up the noise."""
_GIF_DELAY_MS = (20, 2000)
"""Browsers ignore a shorter delay, and a longer one looks like the end."""

PICTURE = Kind.starting("an exported picture", rb"(\x89PNG|GIF).{,64}" + re.escape(_PALETTE))
"""No other picture has this palette."""


def to_pictures(path: Path, first: Result, results: Iterable[Result]) -> Generator[Result]:
    """The scale needs every frame's peak, so the images wait in a nameless file beside `path`."""
    seqs, ages_s, peaks, flags = array("q"), array("d"), array("f"), set[str]()
    with TemporaryFile(dir=path.parent) as spool:
        for result in results:
            both = np.array((result.raw, result.clean), np.float32)
            spool.write(both.data)
            seqs.append(result.seq)
            ages_s.append((result.mono_ns - first.mono_ns) / 1e9)
            peaks.append(both.max())
            flags.update(result.flags)
            yield result
        spool.seek(0)
        images = (np.ndarray(both.shape, both.dtype, spool.read(both.nbytes)) for _ in seqs)
        # A moment right by the sensor must not leave the rest of the take in the dark.
        top = max(float(np.quantile(peaks, 0.9, method="higher")), _LEAST_PEAK)
        captions = map("frame {}, {:.2f} s".format, seqs, ages_s)
        pictures = _pictures(images, captions, top, ", ".join(sorted(flags)))
        if path.suffix.lower() == ".gif":
            _write_gif(path, pictures, np.append(np.diff(ages_s), ASSUMED_PERIOD_NS / 1e9))
        else:
            _write_pngs(path, pictures, len(seqs))


def _write_gif(path: Path, pictures: Iterator[Image.Image], delays_s: Reals) -> None:
    """At the recorded pace, and a picture at a time: Pillow's `save_all` holds them all.

    Encoding takes most of the time, so each picture has only the part that has changed.
    """
    delays_ms = (1000 * delays_s).round(-1).clip(*_GIF_DELAY_MS)
    with replacing(path, PICTURE) as file:
        last = None
        for picture, delay_ms in zip(pictures, delays_ms.astype(int).tolist(), strict=True):
            if last is None:
                file.writelines(GifImagePlugin.getheader(picture, info={"loop": 0})[0])
            box = (last and ImageChops.difference(picture, last).getbbox()) or _WHOLE
            file.writelines(GifImagePlugin.getdata(picture.crop(box), box[:2], duration=delay_ms))
            last = picture
        file.write(b";")


def _write_pngs(path: Path, pictures: Iterator[Image.Image], frames: int) -> None:
    """`path` itself for a single frame, and otherwise `NAME-000000.png` and so on.

    What is left of an earlier export of this name is removed, or it would pass for part of this.
    """
    stale = {path, *numbered_pngs(path)}
    for index, picture in enumerate(pictures):
        name = path if frames == 1 else path.with_stem(f"{path.stem}-{index:06d}")
        with replacing(name, PICTURE) as file:
            picture.save(file, "PNG", compress_level=1)  # The default takes most of a frame.
        stale.discard(name)
    for name in filter(Path.exists, stale):
        if PICTURE.describes(name):
            name.unlink()


def numbered_pngs(path: Path) -> list[Path]:
    """The existing files that have the name of one of this export's frames."""
    pattern = re.compile(rf"{re.escape(path.stem)}-\d{{6,}}{re.escape(path.suffix)}")
    return [file for file in path.parent.iterdir() if pattern.fullmatch(file.name)]


def _pictures(
    images: Iterator[Reals], captions: Iterator[str], top: float, flags: str
) -> Iterator[Image.Image]:
    backdrop, font = _backdrop(top, flags).point(_GREY_INDEX), ImageFont.load_default(14)
    _paint(backdrop, _BAR_BOX, np.linspace(1, 0, _PANEL)[:, None])
    for (raw, clean), caption in zip(images, captions, strict=True):
        picture, label = backdrop.copy(), Image.new("L", _CAPTION_BOX[2:], "white")
        ImageDraw.Draw(label).text((0, 0), caption, fill=0, font=font)
        picture.paste(label.point(_GREY_INDEX), _CAPTION_BOX[:2])
        _paint(picture, _RAW_BOX, raw / top)
        _paint(picture, _CLEAN_BOX, clean / top)
        picture.putpalette(_PALETTE)
        yield picture


def _paint(picture: Image.Image, box: tuple[int, int, int, int], shares: Reals) -> None:
    levels = Image.fromarray((np.clip(shares, 0, 1) * (_COLOURS - 1)).round().astype(np.uint8))
    picture.paste(levels.resize(box[2:], Image.Resampling.BILINEAR), box[:2])


def _backdrop(top: float, flags: str) -> Image.Image:
    """The axes and their labels, in greys. Matplotlib is too slow to draw them for every frame."""
    figure = Figure((_WIDTH / 100, _HEIGHT / 100), dpi=100)

    def axes(left: int, upper: int, width: int, height: int) -> Axes:
        lower = _HEIGHT - upper - height
        return figure.add_axes((left / _WIDTH, lower / _HEIGHT, width / _WIDTH, height / _HEIGHT))

    ticks = range(-90, 91, 30)
    raw, clean, bar = axes(*_RAW_BOX), axes(*_CLEAN_BOX), axes(*_BAR_BOX)
    for panel, title in ((raw, "raw"), (clean, "clean")):
        panel.set(xticks=ticks, yticks=ticks, xlim=(-92.5, 92.5), ylim=(-91, 91))
        panel.set(title=title, xlabel="azimuth (°)")
    raw.set_ylabel("elevation (°)")
    clean.set_yticklabels([])
    bar.set(xticks=[], ylim=(0, top), ylabel="amplitude (× noise floor)")
    bar.yaxis.tick_right()
    bar.yaxis.set_label_position("right")
    right = (_CLEAN_BOX[0] + _PANEL) / _WIDTH
    figure.text(right, 1 - 22 / _HEIGHT, flags[:70], ha="right", parse_math=False)
    pixels, size = FigureCanvasAgg(figure).print_to_buffer()  # type: ignore[no-untyped-call]
    return Image.frombytes("RGBA", size, pixels).convert("L")
