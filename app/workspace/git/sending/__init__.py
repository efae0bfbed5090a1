"""`autopilot pr`: a session's work as a branch on the user's remote. It runs in their terminal, as them."""
