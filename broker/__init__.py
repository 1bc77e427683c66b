"""The broker process: it queues requests, routes them to workers and reports on their health."""
