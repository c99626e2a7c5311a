"""The camera, LED and button, real or simulated, and the computer that they are wired to."""
