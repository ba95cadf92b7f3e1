"""The Python interface. Users import its names from `streamguard`."""
