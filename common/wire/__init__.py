"""The messages that processes send each other: an envelope, and a body for each service."""
