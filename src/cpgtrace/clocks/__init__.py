"""Training, judging, saving and applying age clocks."""
