"""The one route from a hologram to a report, shared by every interface."""
