"""From cells to numbers: `Columns` are learned from a `Sheet`, and then applied to any.

kinds.py says what each column holds, and learning.py measures it. applying.py makes the features,
with calendar.py for dates, categories.py for a few values, and spelling.py for many. answers.py
adds what a spelling says of the target. drift.py notices a table that is unlike the training one.
"""
