"""Sets every patch, once Beam has been imported."""

from __future__ import annotations

from invaract_launch.fence.guard import Guard
from invaract_launch.hooks import children, options, runs
from invaract_launch.hooks.session import Session
from invaract_launch.pipeline import sites


def install(guard: Guard) -> None:
    session = Session(guard)

    def obey_orders() -> None:
        session.refresh_orders()
        if session.orders.check_only:
            from invaract_launch.hooks import offline

            offline.patch()
            guard.skip_unfenced()

    guard.on_check = obey_orders
    runs.patch(session)
    sites.patch()
    children.patch(guard.gates)
    options.patch(session, obey_orders)
