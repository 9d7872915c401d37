"""What a healthy network is: its model, its intent, and the random families that it is drawn from."""
