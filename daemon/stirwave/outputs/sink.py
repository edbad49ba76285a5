"""What the hub asks of an output. To add one, subclass Sink and open it in the hub."""

from stirwave.events import Event


class Sink:
    """Every method runs on the outputs' event loop, after the board has taken in the news."""

    address = ""

    async def open(self) -> None:
        """Raises UserError if the output cannot work. `close` is called even then."""

    def send(self, events: list[Event]) -> None:
        """Must not wait for a reader."""

    def beat(self) -> None:
        """Called once a second."""

    def announce_site(self) -> None:
        """The board's site has changed."""

    def count_clients(self) -> int:
        raise NotImplementedError

    async def close(self) -> None:
        """Gives readers a moment to take what was sent, and frees the port."""
