"""What a plugin implements, and how plugins are found, checked and started."""
