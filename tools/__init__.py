"""Tools for developing streamguard. They are not part of the package."""
