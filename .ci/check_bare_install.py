"""An install is whole, and its command works. Pass --extras if "plot" and "files" are installed.

Without them, each feature that needs an extra must name it.
"""

import importlib
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import pandas as pd

import fregre

HAS_EXTRAS = "--extras" in sys.argv


def command(*arguments, status=0):
    """Run the installed command, check its exit status, and return its standard error."""
    program = Path(sys.executable).with_name("fregre")
    result = subprocess.run([program, *arguments], capture_output=True, text=True)
    assert result.returncode == status, (arguments, result.returncode, result.stderr)
    return result.stderr


def names_extra(message, extra):
    return message.count("\n") == 1 and f"[{extra}]" in message


for name in ("py.typed", "datasets/TECATOR_PERMISSION.txt"):
    assert files("fregre").joinpath(name).is_file(), name
assert "site-packages" in fregre.__file__

meat = fregre.datasets.load_tecator()[:60]
table = pd.concat([meat.metadata, pd.DataFrame(meat.data, columns=meat.argvals)], axis=1)
table.to_csv("meat.csv", index=False)
formula = "cbind(fat, protein) ~ spectra"
message = command("fit", formula, "meat.csv", "--output", "meat.fregre", "--report", "meat.html")
assert ("<img" in Path("meat.html").read_text(encoding="utf-8")) == HAS_EXTRAS
command("predict", "meat.fregre", "meat.csv", "--output", "results.csv")
expected = fregre.load("meat.fregre").predict(meat)["fat"]
assert (pd.read_csv("results.csv")["fat_prediction"] - expected).abs().max(skipna=False) < 1e-6
command("report", "meat.fregre", "meat.csv", "--output", "again.html")

if HAS_EXTRAS:
    table.to_excel("meat.xlsx", index=False)
    assert command("predict", "meat.fregre", "meat.xlsx") == ""
else:
    assert names_extra(message, "plot"), message
    Path("scan.0").write_bytes(b"\n\n\xfe\xfe")
    assert names_extra(command("predict", "meat.fregre", "scan.0", status=2), "files")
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
print("The install is whole.")
