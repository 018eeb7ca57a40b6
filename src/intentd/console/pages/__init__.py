"""One module for each page. It reads with the rights of whoever is signed in."""
