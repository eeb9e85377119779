"""The names of a launcher's socket, which tell the hook how to behave before it has asked anything."""

ADVISORY = "advisory"  # nothing may stop the job; sitecustomize.py knows this one too
UNGUARDED = "unguarded"  # the job's own writes go through
CHECK_ONLY = "check-only"
GATE = "gate"
MULTI_GATE = "multi-gate"  # a later pipeline may still be refused
ENFORCING = (GATE, MULTI_GATE)
