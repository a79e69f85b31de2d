"""Back ends, which run a network on windows. All that follows is the same for each."""
