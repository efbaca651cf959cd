"""The version of medclf."""

__version__ = "0.1.0"
