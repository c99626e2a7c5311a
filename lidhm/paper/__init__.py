"""The source paper's method (PMC12371073), as far as it differs from the default."""
