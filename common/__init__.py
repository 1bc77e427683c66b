"""What the broker, the workers and the client share."""

RELEASE = "0.3.0"
