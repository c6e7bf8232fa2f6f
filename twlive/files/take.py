"""Opening any file that holds frames. The format is recognised mainly by content, not by name."""

from functools import lru_cache, partial
from pathlib import Path

from mcap.writer import MCAP0_MAGIC

from twlive.errors import BadFrameError, UserError, about
from twlive.files.base import Files, TakeFile
from twlive.files.export.kinds import EXPORTS, SCENE
from twlive.files.importers.capture import read_arrays
from twlive.files.importers.folder import background_in, files_of, natural_order
from twlive.files.importers.json_arrays import as_array, read_json
from twlive.files.importers.layout import MAX_WHOLE_BYTES, Supplied, Trigger, Triggers
from twlive.files.importers.pair_files import ADVICE, are_swapped, read_pair_files
from twlive.files.importers.signal_take import VOTES, Content, SignalTake
from twlive.files.importers.text_table import read_text_table
from twlive.files.npz import NO_PICKLES, StoredArray, array_names
from twlive.files.recording.reader import Recording
from twlive.support import kinds
from twlive.support.kinds import Kind

_ZIP = Kind.starting("an archive", rb"PK\x03\x04")
_NPY = Kind.starting("an array", rb"\x93NUMPY")
_JSON = Kind.starting("JSON", rb'(\xef\xbb\xbf)?\s*(\{\s*"|[\[(][\[(\s]*[-+.e\d]+\s*,)')
_MCAP = Kind.starting("a recording", MCAP0_MAGIC)
_NO_TAKES = {
    kinds.MODEL: "Give it to --model, or to `twlive model`.",
    kinds.CALIBRATION: "Give it to `twlive-replay --calibration`.",
    **dict.fromkeys(EXPORTS, "Name the take that it was made from."),
    Kind.starting("a pickle", rb"\x80[\x02-\x05]"): NO_PICKLES,
    Kind.starting("a spreadsheet", rb"PK.*(Content_Types|opendocument)|\xd0\xcf\x11\xe0"): (
        "Save it as CSV."
    ),
    Kind.starting("a MATLAB or HDF5 file", rb"MATLAB \d|\x89HDF"): (
        "Load it with scipy.io.loadmat or h5py, and write the amplitudes with numpy.save."
    ),
}


def open_take(
    named: Files, background: Path | None = None, given: Supplied | None = None
) -> TakeFile:
    """`background` holds the empty scene, for a file that has none. It cannot be a recording."""
    given = given or Supplied()
    path, *others = [named] if isinstance(named, Path) else sorted(set(named), key=natural_order)
    inside = background_in(path) if path.is_dir() else None
    empty = files_of(found) if (found := background or inside) else []
    files = [file for each in (path, *others) for file in files_of(each, but=empty)]
    own_background = UserError(f"{path} holds its own background. Leave out --background.")
    if all(map(_is_recording, files)):
        if background:
            raise own_background
        return Recording(path, files)
    if others and any(map(_is_recording, files)):
        raise UserError("these are recordings and other files. Name the files of one take.")
    content = _read_files(files, given)
    if empty:
        if content.background is not None:
            raise own_background
        content = content._replace(background=_read_files(empty, given).signals)
    return SignalTake(path, content)


def _is_recording(path: Path) -> bool:
    """The name counts too, since the first bytes may be the damaged ones."""
    if not path.is_file() or SCENE.describes(path):
        return False
    named = path.suffix.lower() == ".mcap" and not (_ZIP.describes(path) or _NPY.describes(path))
    return named or _MCAP.describes(path)


def _read_files(files: list[Path], given: Supplied) -> Content:
    # Parsing is slow, and the first files are read for the band, and again for their frames.
    @lru_cache(maxsize=VOTES + 1)
    def read(file: Path, supplied: Supplied) -> Content:
        with about(file if len(files) == 1 else repr(file.name)):
            return _read_file(file, supplied)

    def read_trigger(index: int) -> Trigger:
        name = repr(files[index].name)
        try:
            signals = read(files[index], given).signals
            with about(name):
                return signals.only()._replace(name=name)
        except UserError as error:
            raise BadFrameError(f"{error} {ADVICE}" if given.pairs else str(error)) from error

    kind = "wide CSV" if files[0].suffix.lower() in (".csv", ".tsv") else "table"
    if len(files) == 1:
        content = read(files[0], given)
    elif by_pair := read_pair_files(files, given, lambda *named: read(*named).signals):
        return Content("table", by_pair)
    else:
        content = Content(kind, Triggers(len(files), read_trigger))
    if given.pairs and are_swapped(content.signals):
        raise UserError(
            f"{files[0]} seems to hold triggers in place of pairs. "
            f"Save it as (frames, pairs, samples). {ADVICE}"
        )
    return content


def _read_file(path: Path, given: Supplied) -> Content:
    """A `UserError` does not name the file."""
    if not path.is_file():
        raise UserError("it is not a regular file. Name one.")
    if not path.stat().st_size:
        raise UserError("it is empty. Copy or capture it again.")
    for kind, fix in _NO_TAKES.items():
        if kind.describes(path):
            raise UserError(f"it is {kind.name}, and holds no signals that twlive reads. {fix}")
    if _MCAP.describes(path):
        raise UserError("it is a recording, which cannot serve here. Name a capture file or a CSV.")
    if _NPY.describes(path):
        return read_arrays([""], partial(StoredArray, path), given)
    if _ZIP.describes(path) or path.suffix.lower() in (".npz", ".npy"):
        return read_arrays(array_names(path), partial(StoredArray, path), given)
    if path.stat().st_size > MAX_WHOLE_BYTES:
        raise UserError(
            f"it is past the limit of {MAX_WHOLE_BYTES >> 20} MiB for text. Save a trigger a file."
        )
    if _JSON.describes(path) or path.suffix.lower() == ".json":
        lists = read_json(path)
        return read_arrays(list(lists), lambda name: as_array(lists[name]), given)
    return Content("wide CSV", read_text_table(path, given))
