"""Sets every patch, once Beam has been imported."""

from __future__ import annotations

from invaract_launch.hooks import children, driver, options, runs
from invaract_launch.hooks.session import Session
from invaract_launch.pipeline import sites
from invaract_launch.shared import socket_names


def install(addresses: list[str]) -> None:
    session = Session(addresses)

    def obey_orders() -> None:
        session.refresh_orders()
        if session.orders.check_only:
            from invaract_launch.hooks import offline

            offline.patch()
            if not driver.has_gate(socket_names.UNGUARDED):
                driver.set_mode(driver.SKIP)

    runs.patch(session)
    sites.patch()
    children.patch(addresses)
    options.patch(session, obey_orders)
