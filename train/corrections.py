"""Take corrections into the log, and compile the log into the overlay that scoring reads."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import numpy as np

from postlion.filters.campaigns.fingerprint import fingerprint
from postlion.filters.features import FEATURES_VERSION, features_of
from postlion.filters.linear import LinearModel, common_slots
from postlion.filters.loading import active_version
from postlion.filters.settings import ChainSettings
from postlion.filters.tsvm_nb import TsvmNb
from postlion.mail.delivery import without_report_wrapper
from postlion.mail.envelope import Envelope
from postlion.mail.message import Message
from postlion.store import spool
from postlion.store.corrections import OPERATOR, Correction, CorrectionLog, Reported, in_force
from postlion.store.files import locked
from postlion.store.fingerprints import write_fingerprints
from postlion.store.overlay import IDENTITY_BYTES, Overlay, write_overlay
from postlion.train.campaigns.fingerprints import compile_fingerprints

log = logging.getLogger(__name__)

_MOST_EXAMPLES = 2_000  # Older corrections still hold for their own message.
_MOST_OWNERS_OF_A_SLOT = 32  # Bounds the work for one scored message.
_AIM = 15.0  # A close copy is taken this far from even.
_MOST_POINTS_FOR_OPERATOR, _MOST_POINTS_FOR_USER = 40.0, 15.0
_REPORTS_IN_A_ROUND = 200


class Teacher:
    def __init__(self, settings: ChainSettings) -> None:
        self.settings = settings
        self.log = CorrectionLog(settings)

    def learn(self, mail: Iterable[bytes], is_spam: bool, user: str = OPERATOR) -> int:
        """Returns how many of the messages were news."""
        try:
            return self.log.add(self._identified(mail), is_spam, user)
        finally:
            self.compile()

    def forget(self, mail: Iterable[bytes] | None, user: str | None = None) -> int:
        """Without mail, all that the user taught."""
        if mail is None:
            forgotten = self.log.forget_teacher(user or OPERATOR)
        else:
            forgotten = self.log.forget([m.identity for m in self._identified(mail)], user)
        self.compile()
        return forgotten

    def corrected(self) -> list[Correction]:
        return in_force(self.log.entries(), self.settings.corrections.per_user)

    def drain(self, folder: Path) -> None:
        """A report leaves the spool only once it is in the log and in force."""
        paths = spool.waiting(folder)[:_REPORTS_IN_A_ROUND]
        for (user, is_spam), reports in groupby(self._reports(paths), lambda report: report[:2]):
            added = self.log.add(self._identified(r.raw for r in reports), is_spam, user)
            log.info("learned %d %s from %r", added, "spam" if is_spam else "ham", user)
        self.compile()
        for path in paths:
            with suppress(FileNotFoundError):
                path.unlink()

    def compile(self) -> None:
        """Also needed when the model changes, since each pull depends on the model's score."""
        with locked(self.settings.state_dir, "corrections"):
            corrected = self.corrected()
            # Workers watch the overlay for both files, so it is written last.
            fingerprints = compile_fingerprints(corrected, self.log, self.settings)
            write_fingerprints(self.settings.state_dir, fingerprints)
            write_overlay(self.settings.state_dir, self._overlay(corrected) if corrected else None)

    def _reports(self, paths: list[Path]) -> Iterator[spool.Report]:
        for path in paths:
            try:
                yield spool.read_report(path, self.settings.corrections.shared_accounts)
            except (OSError, ValueError) as error:
                log.warning("dropping the report %r: %s", path.name, error)

    def _identified(self, mail: Iterable[bytes]) -> Iterator[Reported]:
        for raw in map(without_report_wrapper, mail):
            message = Message(raw, self.settings.subject_tag)
            yield Reported(message.identity, fingerprint(message), raw)

    def _overlay(self, corrected: list[Correction]) -> Overlay:
        stored = active_version(self.settings).models[TsvmNb.name]
        fast_path, is_common = TsvmNb(LinearModel.from_stored(stored)), common_slots(stored)
        newest = {entry.id: entry for entry in corrected[-_MOST_EXAMPLES:]}
        examples, points = [], []
        for number, raw in self.log.messages(list(newest)):
            entry, message = newest[number], Message(raw, self.settings.subject_tag)
            slots = features_of(message)[1].text
            examples.append(slots[:0] if message.is_cover_note else slots[~is_common.take(slots)])
            score = fast_path.check(Envelope(), message, ()).points
            most = _MOST_POINTS_FOR_OPERATOR if entry.teacher == OPERATOR else _MOST_POINTS_FOR_USER
            sign = 1 if entry.is_spam else -1
            points.append(sign * np.clip(_AIM - sign * score, 0, most))
        sizes = [len(slots) for slots in examples]
        slots = np.concatenate([np.zeros(0, np.uint32), *examples])
        order = slots.argsort(kind="stable")
        slots, owners = (
            slots[order],
            np.repeat(np.arange(len(sizes), dtype=np.uint16), sizes)[order],
        )
        is_kept = (
            slots.searchsorted(slots, "right") - np.arange(len(slots)) <= _MOST_OWNERS_OF_A_SLOT
        )
        identities = np.frombuffer(b"".join(entry.identity for entry in corrected), np.uint8)
        return Overlay(
            np.array(FEATURES_VERSION),
            identities.reshape(-1, IDENTITY_BYTES),
            np.array([entry.is_spam for entry in corrected]),
            is_common,
            slots[is_kept],
            owners[is_kept],
            np.array(sizes, np.float32),
            np.array(points, np.float32),
        )
