from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from twlive.calibration.file import read_calibration
from twlive.denoise.store import load_model, save_model
from twlive.errors import UserError
from twlive.files.take import open_take

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize("metadata", [None, {"format": "pt"}])
def test_another_programs_safetensors_is_named_for_what_it_is(tmp_path, metadata):
    safetensors.numpy.save_file({"weight": np.ones(3)}, tmp_path / "a", metadata)
    with pytest.raises(UserError, match="is a safetensors file, but no twlive model"):
        load_model(str(tmp_path / "a"))


def test_a_flipped_bit_in_a_weight_is_noticed(tmp_path):
    save_model(load_model(str(FIXTURES / "model-v1.safetensors")), path := tmp_path / "a")
    load_model(str(path))
    data = bytearray(path.read_bytes())
    data[-4] ^= 1
    path.write_bytes(data)
    with pytest.raises(UserError, match="wrong checksum"):
        load_model(str(path))


@pytest.mark.parametrize("depth", [900, 100_000])
@pytest.mark.parametrize("opening, closing", ["[]", ('{"a":', "}")])
def test_deeply_nested_json_is_refused_by_each_reader(tmp_path, depth, opening, closing):
    nested = f'{{"format_version":1,"signals":{opening * depth}1{closing * depth}}}'
    safetensors.numpy.save_file({}, model := tmp_path / "a", {"twlive": nested})
    with pytest.raises(UserError, match="not a whole twlive model"):
        load_model(str(model))
    (path := tmp_path / "a.json").write_text(nested)
    for reader in (read_calibration, open_take):
        with pytest.raises(UserError, match=r"a\.json"):
            reader(path)
