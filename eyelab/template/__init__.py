"""The steps behind chapter 18, and the command that runs that chapter on a reader's file."""

from .approaches import other_approaches
from .checks import checks, diagnose
from .choose import make_plan
from .figures import plot_data, plot_effect
from .plan import Plan
from .prepare import locate, prepare

__all__ = [
    "Plan",
    "checks",
    "diagnose",
    "locate",
    "make_plan",
    "other_approaches",
    "plot_data",
    "plot_effect",
    "prepare",
]
