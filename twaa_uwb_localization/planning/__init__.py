"""Where to hang anchors, and what error to expect of them."""
