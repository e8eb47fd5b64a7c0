"""An install without extras holds its data files, and names the extra that a feature lacks."""

import importlib
from importlib.resources import files

import fregre

for name in ("py.typed", "datasets/TECATOR_PERMISSION.txt"):
    assert files("fregre").joinpath(name).is_file(), name
assert "site-packages" in fregre.__file__

meat = fregre.datasets.load_tecator()
fit = fregre.fregre_robust("fat ~ fpc(snv(spectra), 5)", meat)
for extra, use in {
    "plot": fit.plot,
    "sklearn": lambda: importlib.import_module("fregre.sklearn"),
}.items():
    try:
        use()
    except ImportError as error:
        assert f"[{extra}]" in str(error), error
    else:
        raise AssertionError(f"{extra} worked without its extra")
print("The bare install is whole.")
