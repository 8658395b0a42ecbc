"""Replays cases and decides, per layer, whether anything broke."""
