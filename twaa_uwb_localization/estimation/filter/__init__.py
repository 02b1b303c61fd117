"""The error-state Kalman filter: its state, its steps, and its models of motion and of lasting errors."""
