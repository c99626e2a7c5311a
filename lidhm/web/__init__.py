"""The touch interface, and the HTTP API that it uses."""
