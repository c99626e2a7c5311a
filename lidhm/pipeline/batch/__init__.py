"""Many holograms in one run: on this machine's cores, or on a Dask cluster."""

from lidhm.pipeline.batch.run import analyze_many

__all__ = ["analyze_many"]
