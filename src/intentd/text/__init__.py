"""Events, and all that they are about, in words: for the terminal, the model and the console."""
