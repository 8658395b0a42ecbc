"""Gate, drift and judge on plain data. Private: use them through the commands and routes."""
