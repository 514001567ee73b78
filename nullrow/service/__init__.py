"""What the Space does, apart from its page: checking strangers' models, running them and keeping the results."""
