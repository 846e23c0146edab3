"""What k-NCA and LMNN share."""
