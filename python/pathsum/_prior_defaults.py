"""The defaults for label priors, which training and `pathsum align` must agree on."""

PRIOR_SCALE = 0.3
MIN_LOG_PRIOR = -12.0
"""For a class that was never seen, whose boost would be infinite."""
