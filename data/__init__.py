"""The packaged rigs, the example rig files and the starter of `servobench init`."""
