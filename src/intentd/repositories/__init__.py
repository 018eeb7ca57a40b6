"""Running the user's git on files that an agent wrote, without running any of them."""
