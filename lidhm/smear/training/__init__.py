"""Fitting the networks. Only this package imports PyTorch."""
