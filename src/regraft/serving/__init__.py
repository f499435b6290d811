"""The web server of `regraft serve`."""
