"""Veroic's log, in a process that Serve runs."""

import logging


def log_with_serve() -> None:
    """Its lines then go where Serve's own do, at the deployment's level."""
    logging.getLogger("veroic").parent = logging.getLogger("ray.serve")
