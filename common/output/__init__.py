"""Takes output from its producer to the store, and makes the reply for the model."""
