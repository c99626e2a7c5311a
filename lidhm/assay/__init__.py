"""Experiments made of many counts: dose and response, and growth. Nothing here touches a file."""
