"""Keep once what several routes or several logs report."""
