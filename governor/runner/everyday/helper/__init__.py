"""The resident helper: one process that answers every client's hook on a connected machine.

`__main__` listens, and `answers` takes each payload to one of the `sessions`, where `verdicts`
judges its calls. What happens goes into the `store`, and `uplink` trades it for the current policy.
Other programs reach the helper through `control`.
"""
