"""The OpenCode plugin: the JavaScript in `bundle`, its bridge to Python, the installer."""
