"""`python -m bench.cli`, for where the command is not on the path."""

from . import main

main()
