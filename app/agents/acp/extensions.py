"""The names that Autopilot adds to the protocol."""

SPENT = "autopilot/spent"  # a notification after each model call
SUBMITS_PLANS = "autopilot/submitsPlans"  # true in the `_meta` of an agent's capabilities
