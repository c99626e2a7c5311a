"""A healthy donor on one rig: measuring it, storing it, training on it, and the built-in one."""
