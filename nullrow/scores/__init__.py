"""Sources of scores that need no model: users' files and published scores."""
