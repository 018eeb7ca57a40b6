"""People and agents: joining, roles, tokens and invitations."""
