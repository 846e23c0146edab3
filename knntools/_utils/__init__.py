"""Checks on input, blocks of rows, and the limits of the machine."""
