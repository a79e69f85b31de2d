"""From files and rows to examples, windows, tasks and the sampler that draws from them."""
