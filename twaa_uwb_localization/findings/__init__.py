"""Why measurements do not fit a site, found from snapshots of them and put in words for an operator."""
