"""Scorecards: a few conditions with small whole points, and a risk for each total."""
