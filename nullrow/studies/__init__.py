"""Puts items, models and controls together into studies: from a task of any kind, or from bare columns."""
