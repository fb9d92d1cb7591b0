"""Whether one variance for all patients understates the error of a measured predictor's slope.

With u the centred predictor and r the residual, the slope's variance is about the model's times
mean(u^2 r^2) / (mean(u^2) mean(r^2)). That ratio is noisy, so the evidence is Glejser's: the
correlation of |r| with u, or with |u|. For normal errors, a small correlation c with u makes the
ratio about 1 + 1.5 c skew(u), so less is harmful when the scatter grows towards a long tail.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Codes, Floats
from .unequal_groups import FEW_PATIENTS, HARMFUL, LOPSIDED

# For a normal predictor, a correlation of LARGE implies a harmful ratio, whether or not a small
# study can prove it. A smaller one counts if it is CLEAR standard errors, and the ratio is harmful.
LARGE, CLEAR = 0.25, 2
LARGE_WITH_SKEW = 0.15  # Of c skew(u). At 0.2, studies of 60 to 100 patients barely cover 93%.


@dataclass(frozen=True)
class Measurement:
    """A predictor with more than two values."""

    u: Floats
    patient: Codes
    rows_per_patient: Codes

    def changes_scatter(self, size: Floats) -> bool:
        """`size` is |r|, in any units."""
        n, mean_size, squares = len(size), size.mean(), size @ size
        spread, far, total = squares - n * mean_size**2, np.abs(self.u), self.u @ self.u
        if spread < 1e-9 * squares:
            return False
        along = self.u @ size / np.sqrt(total * spread)
        skew = np.einsum("n,n,n", self.u, self.u, self.u) * np.sqrt(n / total) / total
        mean_far = far.mean()
        outwards = (far @ size - n * mean_far * mean_size) / np.sqrt(
            (total * (1 + 1e-9) - n * mean_far**2) * spread
        )
        if (correlation := max(abs(along), outwards)) > LARGE or along * skew > LARGE_WITH_SKEW:
            return True
        if correlation * np.sqrt(len(self.rows_per_patient)) < CLEAR:
            return False
        return bool(n * self.u**2 @ size**2 > (1 + HARMFUL) * total * squares)

    def deciding_patients(self) -> Codes:
        """The few most extreme patients, if the slope rests on them as on a tiny group."""
        total, sizes = self.u @ self.u, self.rows_per_patient
        if FEW_PATIENTS * sizes.max() * max(self.u.max(), -self.u.min()) ** 2 < LOPSIDED * total:
            return np.empty(0, np.intp)
        weight = np.bincount(self.patient, self.u**2) / total
        few = weight > np.sort(weight)[-FEW_PATIENTS - 1 :][0] + 1e-9
        imbalance = weight[few].sum() - sizes[few].sum() / len(self.u)
        return np.flatnonzero(few & (imbalance.round(9) >= LOPSIDED))
