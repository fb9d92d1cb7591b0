"""The spherical equivalent of a refraction: sphere + cylinder / 2, in dioptres."""

import re
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from .errors import DataError
from .reading.cells import convert_each, rows

# Beyond any eye, so that -75 and -200 are known for lost decimal points.
MAX_SPHERE = 45.0
MAX_CYLINDER = 24.0

_PLANO = r"plano?|pl"
_POWER = rf"[+-]? ?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e-\d+)?|{_PLANO}"
_SPHERE_ONLY = r"d\.?s\.?|sph(?:ere)?\.?"
_AXIS = r"(?: ?(?:[x×*@/]|ax(?:is)?|a| (?=\d+°)) ?(?P<axis>\d{1,3}) ?(?:°|º|deg)?)"
_CYLINDER = rf"(?P<cylinder>{_POWER}) ?(?:dc|cyl|d)?{_AXIS}?"
_SPHERE = rf"(?P<sphere>{_POWER}) ?(?:{_SPHERE_ONLY}|d)?"
_PRESCRIPTION = re.compile(rf"{_SPHERE}(?:(?: ?/ ?| ?(?=[+-])| )(?:{_CYLINDER}|{_SPHERE_ONLY}))?")
_CYLINDER_ALONE = re.compile(rf"{_CYLINDER}|{_SPHERE_ONLY}")


def spherical_equivalent(sphere: Any, cylinder: Any = None) -> Any:
    """Add half the cylinder to the sphere.

    Parameters
    ----------
    sphere : str, number, sequence or Series
        Spheres in dioptres or, with no `cylinder`, whole prescriptions such as ``-2.00/-0.50x180``
        and ``+1.25 DS``. Zero may be written plano or PL.
    cylinder : str, number, sequence or Series, optional
        Cylinders in dioptres, in plus or minus form. DS means none. A blank cylinder gives a
        missing result: if your clinic leaves it blank for none, pass ``cylinder.fillna(0)``.

    Returns
    -------
    float, array or Series
        Dioptres, in the shape of `sphere`.

    Raises
    ------
    DataError
        For anything else, including a lost decimal point (a cylinder of -75).

    Examples
    --------
    >>> import eyelab as el
    >>> el.spherical_equivalent(["-2.00/-0.50x180", "-2.50 +0.50 x 90", "plano", "+1,25 DS"])
    array([-2.25, -2.25,  0.  ,  1.25])
    >>> el.spherical_equivalent(-2, -0.5)
    -2.25
    """
    if cylinder is None:
        return convert_each(sphere, _whole_prescription)
    spheres, cylinders = convert_each(sphere, _sphere_alone), convert_each(cylinder, _cylinder)
    if np.ndim(spheres) and np.ndim(cylinders) and len(spheres) != len(cylinders):
        raise DataError(
            f"sphere has {len(spheres):,} values and cylinder has {len(cylinders):,}. "
            "Take both from the same table."
        )
    both_series = isinstance(spheres, pd.Series) and isinstance(cylinders, pd.Series)
    if both_series and not spheres.index.equals(cylinders.index):
        apart = spheres.index.symmetric_difference(cylinders.index)
        if len(apart) or not spheres.index.is_unique:
            where = f" ({rows(apart)})" if len(apart) else ""
            raise DataError(f"sphere and cylinder have different rows{where}. Use one table.")
        cylinders = cylinders.reindex(spheres.index)
    return spheres + cylinders / 2


@lru_cache(maxsize=1024)  # Prescriptions may all differ, but their powers are few.
def _power(text: str | None, part: str, most: float) -> float:
    if text is None or re.fullmatch(_PLANO, text):
        return 0.0
    power = float(text.replace(",", ".").replace(" ", ""))
    if abs(power) > most or (re.fullmatch(r"[+-]? ?0\d+", text) and power):
        raise DataError(
            f"No eye has such a {part}. It may have lost its decimal point (-75 for -0.75), or be "
            "a code for missing. Correct it, or make it missing."
        )
    return power


def _cylinder_of(found: re.Match[str]) -> float:
    if int(found["axis"] or 0) > 180:
        raise DataError("An axis runs from 0 to 180 degrees. Check the prescription.")
    return _power(found["cylinder"], "cylinder", MAX_CYLINDER)


def _prescription(text: str) -> re.Match[str]:
    found = _PRESCRIPTION.fullmatch(
        text.replace("(", " ").replace(")", " ").replace("  ", " ").strip()
    )
    # With neither a sign nor an axis, 6/12 is an acuity and "1 25" a mistyped 1.25.
    if not found or (not found["axis"] and re.match(r"[\d.,]*[1-9]", found["cylinder"] or "")):
        raise DataError(
            "A refraction is a power (-2.25, plano) or a prescription (-2.00/-0.50x180, +1.00 DS). "
            "Correct the others, or make them missing."
        )
    return found


def _whole_prescription(text: str) -> float:
    found = _prescription(text)
    return _power(found["sphere"], "sphere", MAX_SPHERE) + _cylinder_of(found) / 2


def _sphere_alone(text: str) -> float:
    found = _prescription(text)
    if found["cylinder"]:
        raise DataError("That holds a cylinder already. Give it alone, with no second argument.")
    return _power(found["sphere"], "sphere", MAX_SPHERE)


def _cylinder(text: str) -> float:
    if found := _CYLINDER_ALONE.fullmatch(text):
        return _cylinder_of(found)
    raise DataError(
        "A cylinder is a power (-0.50), with or without its axis, or DS for none. Correct the "
        "others, or make them missing."
    )
