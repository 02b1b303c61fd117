"""Which estimate is reported: the challengers, the one rule between them, and the trust in each sensor."""
