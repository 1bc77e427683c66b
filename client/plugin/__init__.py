"""What host plugins share: the channel to the host, and its sessions."""
