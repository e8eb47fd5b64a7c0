"""What fregre 0.1.0 was given to write the tables in this folder. They are never written again."""

from pathlib import Path

import numpy as np
import pandas as pd

from fregre import fdata


def cases():
    n, grid = 12, np.linspace(900, 1000, 6)
    rows = np.arange(n)[:, None]
    X = np.sin(grid / 37 + rows**2) + rows % 5 / 7
    names = [f"s{7 * k % n}" for k in range(n)]
    lab = pd.DataFrame({"fat": X[:, 0] * 3 + 1, "batch": list("abc") * 4})
    holes = np.where(X > 1.2, np.nan, X)
    two = np.r_[950:1011:6, 971:1020:6].astype(float)
    return {
        "bare": fdata(X),
        "dilutions": fdata(X, metadata={"dose": np.linspace(0.5, 6, n)}),
        "ids": fdata(X, grid, id=names, metadata=lab),
        "ids_and_samples": fdata(X, grid, id=names, metadata={"sample": list("uvwxyz") * 2}),
        "numbers_and_samples": fdata(X, grid, id=range(101, 113), metadata={"sample": names}),
        "descending": fdata(holes[:, ::-1], grid[::-1], metadata=lab)[[7, 2, 9, 4]],
        "small_and_negative": fdata(X, (grid - 940) * 1e-7),
        "detectors": fdata(np.sin(two / 37 + rows**2), two),
    }


if __name__ == "__main__":
    for name, curves in cases().items():
        for kind, table in (("wide", curves.to_frame()), ("long", curves.to_frame(long=True))):
            path = Path(__file__).with_name(f"{name}_{kind}.csv")
            table.to_csv(path, index=kind == "wide")
