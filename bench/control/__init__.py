"""Controllers that see devices only through their Protocols."""
