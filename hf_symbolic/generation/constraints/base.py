"""What every constraint answers."""

from typing import ClassVar

from ...encodings.player import Event, Player


class Constraint:
    refuses_only_the_end: ClassVar[bool] = False  # if so, no other token need be tried out
    refuses_later_meters: ClassVar[bool] = False  # if so, their tokens need not be tried out

    def allows(self, player: Player, event: Event) -> bool:
        """Whether the event may be played next."""
        raise NotImplementedError

    def is_near(self, player: Player) -> bool:
        """Whether a choice made now could leave no way on, so that the next few notes must be tried first."""
        return False

    def is_finished(self, player: Player) -> bool:
        """Whether the melody stops here, with no need of an end token."""
        return False


def is_within_a_quarter(player: Player, time: int) -> bool:
    """The notes that one token commits, such as a triplet's, last no longer than that."""
    return 0 <= time - player.time <= player.resolution
