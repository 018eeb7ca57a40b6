"""The one kind of decision that every other subject asks for."""
