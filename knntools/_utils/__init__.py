"""Checks on input, and blocks of rows."""
