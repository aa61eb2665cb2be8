"""The experiments: collect, fit, run something unseen, assert. Identical on every rig."""
