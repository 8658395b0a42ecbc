"""Runs in the worker process, the only place where the gate touches the agent's code."""
