"""Telling people: on the desktop, by webhook, in chats and by phone. The inbox stays the record."""
