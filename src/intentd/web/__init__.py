"""What routes and pages need of HTTP."""
