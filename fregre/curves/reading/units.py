"""One label for each unit, so that files of different formats can be compared."""

import re

WAVENUMBER, RAMAN_SHIFT = "Wavenumber (cm⁻¹)", "Raman shift (cm⁻¹)"
NANOMETRES, MICROMETRES = "Wavelength (nm)", "Wavelength (µm)"

# The first pattern that matches gives the label.
_GRID_UNITS = {
    r"raman": RAMAN_SHIFT,
    r"cm\W*[1¹]|1/cm|wave\s?number": WAVENUMBER,
    r"(?<![a-z])nm\b|nanomet": NANOMETRES,
    r"(?<![a-z])[uµμ]m\b|micromet|micron": MICROMETRES,
    r"[(\[]s(ec)?[)\]]|\bseconds": "Time (s)",
    r"[(\[]min[)\]]|\bminutes": "Time (min)",
}
_VALUE_UNITS = {
    r"log\w*\W*1/r": "log(1/R)",
    r"absorb|\babs\b": "Absorbance",
    r"%\s?t\b|\bt\W*%|transmi.*%|%.*transmi": "Transmittance (%)",
    r"%\s?r\b|\br\W*%|reflect.*%|%.*reflect": "Reflectance (%)",
    r"transmi": "Transmittance",
    r"reflect": "Reflectance",
    r"kubelka": "Kubelka–Munk",
    r"counts": "Counts",
    r"intensity": "Intensity",
}


def grid_label(text: str) -> str:
    """The label of the grid's unit that a text mentions; empty if it mentions none."""
    return _label(text, _GRID_UNITS)


def value_label(text: str) -> str:
    """The label of the measured quantity that a text mentions; empty if it mentions none."""
    return _label(text, _VALUE_UNITS)


def _label(text: str, units: dict[str, str]) -> str:
    return next((label for unit, label in units.items() if re.search(unit, text.lower())), "")
