"""The methods of every constraint."""

from ...encodings.player import Event, Player


class Constraint:
    # Two hints that save time. A constraint that judges only controls, meters, chords or the end lets any note pass.
    judges_notes = True
    refuses_later_meters = False

    def allows(self, player: Player, event: Event) -> bool:
        """Whether the event may be played next."""
        raise NotImplementedError

    def is_near(self, player: Player) -> bool:
        """Whether a token could now lead to a dead end, so that the sampler must look a few tokens ahead."""
        return False

    def is_finished(self, player: Player) -> bool:
        """Whether the melody stops here, with no need of an end token."""
        return False


def is_within_a_quarter(player: Player, time: int) -> bool:
    """The notes that one token commits, such as a triplet's, last no longer than that."""
    return 0 <= time - player.time <= player.resolution
