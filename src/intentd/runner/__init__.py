"""The process on the user's side that starts and watches workers. It decides nothing."""
