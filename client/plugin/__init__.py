"""What host plugins share: the bridge to Python, its JavaScript in `js`, and safe installing."""
