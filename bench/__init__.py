"""servobench: a hardware-in-the-loop test bench for learning controllers.

PYTEST_DONT_REWRITE: the command imports this package before pytest starts, and it has no asserts to rewrite.
"""
