"""Plans a grid of runs, executes it on workers and stores what they measure."""
