"""Work on the simulator: the built-in reference, and the validation study."""
