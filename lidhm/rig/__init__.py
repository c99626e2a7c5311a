"""Measuring a rig from a hologram of healthy blood, and saying what to change."""
