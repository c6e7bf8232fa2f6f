"""Our own thin WalabotAPI module over the stand-in library, with the vendor's public names.

`StandIn` installs it as WalabotAPI.py, with a WalabotAPI.json beside it that says which
generation it is and where its library and settings are.
"""

import collections
import ctypes
import json
import os
from pathlib import Path

_INSTALLED = json.loads(Path(__file__).with_suffix(".json").read_text())
_NEW = _INSTALLED["generation"] == "1.2"
_LISTED_CODES = {3, 4, 5, 7, 11, 12, 17, 19, 22, 24, 0x30000, 0xE0000, 0xF0000}
_loaded = []

PROF_SHORT_RANGE_IMAGING, PROF_SENSOR, PROF_SENSOR_NARROW = 0x10000, 0x20000, 0x20001
FILTER_TYPE_NONE = 0

AntennaPair = collections.namedtuple("AntennaPair", ["txAntenna", "rxAntenna"])


class WalabotError(Exception):
    def __init__(self, text, code):
        super().__init__(text)
        self.code = code
        if not _NEW:
            self.extended = GetExtendedError()


def _call(name, *arguments):
    code = getattr(_loaded[-1], f"Walabot_{name}")(*arguments)
    if code and _NEW:
        raise WalabotError(f"{name}: {GetErrorString()}", code)
    if code:
        raise (
            WalabotError(f"WALABOT_ERROR_{code}", code) if code in _LISTED_CODES else KeyError(code)
        )


def _fetch(name, inputs, *kinds):
    outputs = [kind() for kind in kinds]
    _call(name, *inputs, *map(ctypes.byref, outputs))
    return outputs


def _passing_on(name):
    return lambda *arguments: _call(name, *arguments)


def Init(path=_INSTALLED["library"]):
    if not _NEW and not Path(path).exists():
        raise ValueError("No library at", path)
    _loaded.append((ctypes.PyDLL if _INSTALLED["holds_gil"] else ctypes.CDLL)(path))


def SetSettingsFolder(path=_INSTALLED["settings"]):
    _call("SetSettingsFolder", os.fsencode(path))


ConnectAny, Disconnect, Start, Stop, Trigger = map(
    _passing_on, ["ConnectAny", "Disconnect", "Start", "Stop", "Trigger"]
)
SetProfile, SetDynamicImageFilter, StartCalibration = map(
    _passing_on, ["SetProfile", "SetDynamicImageFilter", "StartCalibration"]
)

if _NEW:
    PROF_WIDE_BAND = 0x40000
    Clean = _passing_on("Clean")

    def Initialize(config_file=_INSTALLED["config"]):
        _call("Initialize", os.fsencode(config_file))


def GetAntennaPairs():
    ids, count = _fetch("GetAntennaPairs", (), ctypes.POINTER(ctypes.c_int), ctypes.c_int)
    return [AntennaPair(*ids[2 * i : 2 * i + 2]) for i in range(count.value)]


def GetSignal(pair):
    doubles = ctypes.POINTER(ctypes.c_double)
    antennas = (pair.txAntenna, pair.rxAntenna)
    *rows, count = _fetch("GetSignal", antennas, doubles, doubles, ctypes.c_int)
    return tuple(row[: count.value] for row in rows)


def GetStatus():
    return tuple(out.value for out in _fetch("GetStatus", (), ctypes.c_int, ctypes.c_double))


def GetVersion():
    return _fetch("GetVersion", (), ctypes.c_char_p)[0].value.decode()


def GetErrorString():
    return ctypes.CFUNCTYPE(ctypes.c_char_p)(("Walabot_GetErrorString", _loaded[-1]))().decode()


def GetExtendedError():
    return _loaded[-1].Walabot_GetExtendedError()
