"""From sensor counts to the field at the sample.

Arrays are indexed (row, column). Depth is the physical distance from sample to sensor, always positive.
"""
