"""What each smear command writes and prints. It decides nothing."""
