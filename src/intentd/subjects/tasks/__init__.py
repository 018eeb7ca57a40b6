"""Work that one participant hands to another."""
