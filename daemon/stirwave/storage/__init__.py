"""Files: logs, takes, datasets, models, baselines and recordings."""
