"""Constraints: what a request forbids, on top of what the grammar does.

A constraint judges events, such as notes and waits, rather than tokens, so it works with every encoding. It keeps no
state: the player holds what has been played. Times are in steps of the tokenizer's grid.
"""
