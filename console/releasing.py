"""Release held mail and learn from it: the one step that the console and the command line share."""

from collections.abc import Collection

from postlion import PostlionError
from postlion.gateway.release import Released, release
from postlion.gateway.settings import SiteSettings
from postlion.store.corrections import OPERATOR
from postlion.train.corrections import Teacher


def release_as_ham(
    settings: SiteSettings, held_id: str, recipients: Collection[str] = (), user: str = OPERATOR
) -> Released:
    """As gateway.release. A recipient who releases their own mail is `user`, within its limits."""
    released = release(settings, held_id, recipients)
    try:
        Teacher(settings).learn([released.raw], is_spam=False, user=user)
    except PostlionError as error:
        raise PostlionError(f"{held_id} was released, but not learned as ham: {error}") from error
    return released
