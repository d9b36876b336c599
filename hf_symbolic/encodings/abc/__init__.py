"""The `abc` encoding."""

from .tokens import ABCTokens

__all__ = ["ABCTokens"]
