"""Why measurements do not fit a site, in words for an operator."""
