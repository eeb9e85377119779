"""What a job's functions do, found without running them. Standard library only; nothing here imports Beam.

The rule throughout: what cannot be modelled widens an answer and never narrows it.
"""
