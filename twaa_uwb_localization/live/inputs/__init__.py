"""From a port to stamped reports, in order, for `listen`, `track` and the driver node."""
