"""Finds falls in live scores, keeps their alerts and ranks their causes."""
