"""The pi extension: the JavaScript in `bundle`, its bridge to Python, the installer."""
