"""The names of a launcher's socket, which tell the hook how to behave before it has asked anything."""

ADVISORY = "advisory"  # nothing may stop the job; sitecustomize.py knows this one too
UNGUARDED = "unguarded"  # the job's own writes go through
CHECK_ONLY = "check-only"
GATE = "gate"
MULTI_GATE = "multi-gate"  # a later pipeline may still be refused
ENFORCING = (GATE, MULTI_GATE)

# Files beside the socket: no output is at stake any more; a wrapper's commands are being held.
SETTLED, HELD = "settled", "held"
STARTER = "INVARACT_STARTER"  # the variable that names the Beam job which a helper process works for


def beside(gate: str, name: str) -> str:
    return f"{gate.rpartition('/')[0]}/{name}"
