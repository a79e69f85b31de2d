"""Domains, the tasks that are cut from them, and the sampler that draws from those."""
