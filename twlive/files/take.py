"""Opening any file that holds frames. Its content tells its format, and its name only a little."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from mcap.writer import MCAP0_MAGIC

from twlive.errors import BadFrameError, UserError
from twlive.files.base import TakeFile
from twlive.files.export import tables
from twlive.files.importers.capture import read_arrays, read_json
from twlive.files.importers.folder import background_in, files_of
from twlive.files.importers.layout import MAX_WHOLE_BYTES, Supplied, Trigger, Triggers, only
from twlive.files.importers.signal_take import LAYOUT_VOTES, Content, SignalTake
from twlive.files.importers.text_table import read_text_table
from twlive.files.npz import NO_PICKLES, StoredArray, array_names
from twlive.files.recording.reader import Recording
from twlive.support import kinds
from twlive.support.kinds import Kind

_ZIP = Kind.starting("an archive", rb"PK\x03\x04")
_NPY = Kind.starting("an array", rb"\x93NUMPY")
_JSON = Kind.starting("JSON", rb'(\xef\xbb\xbf)?\s*(\{\s*"|[\[(][\[(\s]*[-+.e\d]+\s*,)')
_MCAP = Kind.starting("a recording", MCAP0_MAGIC)
_NAME_THE_TAKE = "Name the take that it was made from."
_NO_TAKES = {
    kinds.MODEL: "Give it to --model, or to `twlive model`.",
    kinds.CALIBRATION: "Give it to `twlive-replay --calibration`.",
    tables.ARRAYS: _NAME_THE_TAKE,
    tables.TARGETS: _NAME_THE_TAKE,
    Kind.starting("a pickle", rb"\x80[\x02-\x05]"): NO_PICKLES,
    Kind.starting("a spreadsheet", rb"PK.*(Content_Types|opendocument)|\xd0\xcf\x11\xe0"): (
        "Save it as CSV."
    ),
    Kind.starting("a MATLAB or HDF5 file", rb"MATLAB \d|\x89HDF"): (
        "Load it with scipy.io.loadmat or h5py, and write the amplitudes with numpy.save."
    ),
}


def open_take(
    path: Path, background: Path | None = None, given: Supplied | None = None
) -> TakeFile:
    """`background` holds the empty scene, for a file that has none. It cannot be a recording."""
    given = given or Supplied()
    own_background = UserError(f"{path} holds its own background. Leave out --background.")
    if path.is_file() and _is_recording(path):
        if background is not None:
            raise own_background
        return Recording(path)
    if background is None and path.is_dir():
        background = background_in(path)
    empty = [] if background is None else files_of(background)
    content = _read_files(files_of(path, but=empty), given)
    if empty:
        if content.background is not None:
            raise own_background
        content = content._replace(background=_read_files(empty, given).signals)
    return SignalTake(path, content)


def _is_recording(path: Path) -> bool:
    """The name counts too, since the first bytes may be the damaged ones."""
    named = path.suffix.lower() == ".mcap" and not (_ZIP.describes(path) or _NPY.describes(path))
    return named or _MCAP.describes(path)


def _read_files(files: list[Path], given: Supplied) -> Content:
    if len(files) == 1:
        try:
            return _read_file(files[0], given)
        except UserError as error:
            raise UserError(f"{files[0]}: {error}") from error

    # Parsing is slow, and the first files are read for the layout, the band and their frames.
    @lru_cache(maxsize=LAYOUT_VOTES + 1)
    def read_one(index: int) -> Trigger | BadFrameError:
        name = repr(files[index].name)
        try:
            signals = _read_file(files[index], given).signals
            return only(signals)._replace(name=name)
        except UserError as error:
            return BadFrameError(f"{name}: {error}")

    def read(indices: range) -> Iterator[Trigger | BadFrameError]:
        return map(read_one, indices)

    is_csv = files[0].suffix.lower() in (".csv", ".tsv")
    return Content("wide CSV" if is_csv else "table", Triggers(len(files), read))


def _read_file(path: Path, given: Supplied) -> Content:
    """A `UserError` does not name the file."""
    if not path.is_file():
        raise UserError("it is not a regular file. Name one.")
    if not path.stat().st_size:
        raise UserError("it is empty. Copy or capture it again.")
    for kind, mend in _NO_TAKES.items():
        if kind.describes(path):
            raise UserError(f"it is {kind.name}, and holds no signals that twlive reads. {mend}")
    if _MCAP.describes(path):
        raise UserError("it is a recording, which cannot serve here. Name a capture file or a CSV.")
    if _NPY.describes(path):
        return read_arrays({"signals": StoredArray(path)}, given)
    if _ZIP.describes(path) or path.suffix.lower() in (".npz", ".npy"):
        return read_arrays({name: StoredArray(path, name) for name in array_names(path)}, given)
    if path.stat().st_size > MAX_WHOLE_BYTES:
        raise UserError(
            f"it is past the limit of {MAX_WHOLE_BYTES >> 20} MiB for text. Save a trigger a file."
        )
    if _JSON.describes(path) or path.suffix.lower() == ".json":
        return read_arrays(read_json(path), given)
    return Content("wide CSV", read_text_table(path, given))
