"""sim-data and spectra cannot share code, but must accept and refuse the same Zarr codecs."""

import numcodecs
import numpy as np
import pytest
import xarray as xr
import zarr.codecs.numcodecs

from sim_data.storage import stores
from spectra.readers import arrays

DIPOLE = np.arange(24.0).reshape(2, 4, 3)
READERS = {
    "sim-data": lambda path: stores.open_store(path).dipole,
    "spectra": lambda path: arrays.open_run(path, "dipole")[0],
}
SAFE = [numcodecs.Zlib(), numcodecs.Zstd(), numcodecs.Delta("f8"), numcodecs.CRC32()]
UNLISTED = [numcodecs.Base64(), numcodecs.JenkinsLookup3()]


def write(path, zarr_format, **encoding):
    run = xr.Dataset({"dipole": (("replica", "time", "xyz"), DIPOLE)})
    run.to_zarr(path, zarr_format=zarr_format, consolidated=False, encoding={"dipole": encoding})
    return path


def test_both_packages_list_the_same_codecs():
    assert stores._CODECS == arrays._CODECS


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("codec", SAFE, ids=lambda codec: codec.codec_id)
def test_a_listed_codec_is_read(reader, codec, tmp_path):
    path = write(tmp_path / "run.zarr", 2, filters=[codec])
    np.testing.assert_array_equal(READERS[reader](path), DIPOLE)


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("role", ["filters", "compressors"])
@pytest.mark.parametrize("codec", UNLISTED, ids=lambda codec: codec.codec_id)
def test_any_other_codec_is_refused_by_name(reader, role, codec, tmp_path):
    path = write(tmp_path / "run.zarr", 2, **{role: [codec]})
    with pytest.raises(ValueError, match=f"dipole needs the codec {codec.codec_id}, which is not"):
        READERS[reader](path)


@pytest.mark.parametrize("reader", READERS)
def test_pickle_is_refused_in_any_array_of_the_store(reader, tmp_path):
    """Zarr itself refuses pickle for numbers, but not for strings."""
    path = write(tmp_path / "run.zarr", 2)
    group = zarr.open_group(path)
    group.create_array("names", shape=(1,), dtype=str, compressors=[numcodecs.Pickle()])
    with pytest.raises(ValueError, match="names needs the codec pickle"):
        READERS[reader](path)


@pytest.mark.filterwarnings("ignore:Numcodecs codecs are not in the Zarr version 3")
@pytest.mark.parametrize("layout", [{}, {"chunks": (1, 4, 3), "shards": (2, 4, 3)}])
def test_spectra_keeps_the_policy_in_format_3(layout, tmp_path):
    codecs = zarr.codecs.numcodecs
    safe = write(tmp_path / "safe.zarr", 3, compressors=[codecs.Zlib()], **layout)
    np.testing.assert_array_equal(READERS["spectra"](safe), DIPOLE)
    other = write(tmp_path / "other.zarr", 3, compressors=[codecs.JenkinsLookup3()], **layout)
    with pytest.raises(ValueError, match="needs the codec jenkins_lookup3"):
        READERS["spectra"](other)
