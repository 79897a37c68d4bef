"""Libraries that take an array for a NumPy one, and gather it."""

import warnings

import numpy as np
import pytest
from spreading import jumble, ramp, spread

import dndarray as dnd


def test_matplotlib_takes_columns_for_samples():
    axes = pytest.importorskip("matplotlib.figure").Figure().subplots()
    x = spread(jumble(12, 4), "first")
    np.testing.assert_array_equal(axes.hist(x, 3)[0], axes.hist(jumble(12, 4), 3)[0])
    assert len(axes.boxplot(x)["boxes"]) == len(axes.violinplot(x)["bodies"]) == 4


def test_pandas_takes_a_mask_for_one():
    pd = pytest.importorskip("pandas")
    table, mask = pd.DataFrame({"a": ramp(4)}), spread(ramp(4), "first") > 2
    for chosen in table.a[mask], table[mask].a, table.loc[mask, "a"], table.iloc[mask].a:
        assert chosen.tolist() == [3, 4]
    table.loc[mask, "a"], table["b"] = 0, mask
    assert table.to_dict("list") == {"a": [1, 2, 0, 0], "b": [False, False, True, True]}


def test_a_write_to_xarrays_values_warns_at_its_line():
    field = pytest.importorskip("xarray").DataArray(spread(jumble(6), "first"))
    with pytest.warns(dnd.LostWriteWarning, match="xarray gathered") as caught:
        field.values[field.values < 0] = 0
    assert [warning.filename for warning in caught] == [__file__]


def test_a_copy_that_is_kept_warns_at_the_next_gather():
    field = pytest.importorskip("xarray").DataArray(spread(jumble(3, 2), "transposed"))
    row = field.values[1]
    row += 1
    with pytest.warns(dnd.LostWriteWarning):
        field.data.numpy()


def test_a_client_that_knows_it_has_a_copy_may_write_to_it():
    scaler = pytest.importorskip("sklearn.preprocessing").StandardScaler()
    with warnings.catch_warnings(record=True, action="always") as caught:
        largest = scaler.fit_transform(spread(ramp(2, 3) * 1.0, "first")).max()
    assert largest == 1 and not caught


def test_reading_and_the_users_own_copy_give_no_warning():
    field = pytest.importorskip("xarray").DataArray(spread(ramp(4), "first"))
    with warnings.catch_warnings(record=True, action="always") as caught:
        whole = np.asarray(field.data)
        whole += field.values
        total = whole.sum()
        del whole
    assert (total, caught) == (20, [])


def test_a_foreign_byte_order_is_refused_as_a_wish_and_converted_as_data():
    foreign = np.dtype("i2").newbyteorder()
    for ask in dnd.arange(2).astype, dnd.arange(2).view, lambda dtype: dnd.zeros(2, dtype):
        with pytest.raises(TypeError, match="native byte order"):
            ask(foreign)
    assert dnd.array(np.array([1, 2], foreign), split=0).tolist() == [1, 2]
