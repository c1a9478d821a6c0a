"""`python -m jax_ranmf` is the `ranmf` command."""

import sys

from jax_ranmf.cli import program

if __name__ == "__main__":
    sys.exit(program())
