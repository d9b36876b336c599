"""The `form` encoding, in which a melody opens with its plan."""

from .tokens import FormTokens

__all__ = ["FormTokens"]
