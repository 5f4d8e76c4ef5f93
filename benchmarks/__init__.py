"""Scripts that produce the measurements and screenshots of the manual."""
