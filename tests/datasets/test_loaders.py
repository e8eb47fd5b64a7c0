from importlib.resources import files

from fregre.datasets import load_nir, load_tecator


def test_tecator():
    meat = load_tecator()
    assert meat.shape == (240, 100)
    assert meat.rangeval.tolist() == [850, 1050]
    assert list(meat.metadata) == ["sample", "set", "moisture", "fat", "protein"]
    assert set(meat[172:215].metadata["set"]) == {"T"}
    assert "redistributed" in (files("fregre.datasets") / "TECATOR_PERMISSION.txt").read_text()


def test_each_load_is_fresh():
    load_nir().data[:] = 0
    assert load_nir().data.any()
    assert load_nir().rangeval.tolist() == [900, 1700]
