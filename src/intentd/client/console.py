"""Signing a browser in to the console."""

from intentd.client.base import BaseClient
from intentd.client.connections import place_of
from intentd.protocol import views


class ConsoleClient(BaseClient):
    def console_link(self) -> str:
        """A URL that signs one browser in as you, once. Only a human gets one."""
        link = self._call("POST", "/me/console-links", views.ConsoleLink)
        return place_of(self._transport.url()).url + link.path
