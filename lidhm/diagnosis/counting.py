"""What the smear package counts with."""

from lidhm.counting.rates import Estimate, Rate, estimate
from lidhm.diagnosis.result import Status

__all__ = ["Estimate", "Rate", "Status", "estimate"]
