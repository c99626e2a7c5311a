"""`python -m lidhm` is the `lidhm` command."""

from lidhm.cli import main

if __name__ == "__main__":
    main(prog_name="lidhm")
