"""From neighbours to answers.

`weights` says how much each neighbour counts. `vote`, `soft_vote` and `energy` turn that into a
class, `regression` into a number, and `explanation` into a list of the rows behind either. A `quiz`
of held-out rows gives the `calibration` of probabilities, and `conformal` sets and intervals.
"""
