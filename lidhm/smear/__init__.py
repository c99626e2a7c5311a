"""Stained smears: an optional extra that the hologram path never imports."""
