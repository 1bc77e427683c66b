"""What every process shares: protocol, settings, routing, health and supervision."""

RELEASE = "0.1.0"
