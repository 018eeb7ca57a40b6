"""What each form does. All of them take the road that the API takes."""
