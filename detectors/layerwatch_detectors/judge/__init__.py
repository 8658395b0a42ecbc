"""Scores conversations against an agent's rules."""
