"""What the pages work on: the store, the filters, and the changes that an operator can make."""

import asyncio
import threading
from collections.abc import Collection

from postlion.console.accounts import Accounts
from postlion.console.copies import Copies
from postlion.console.grouping import Campaigns
from postlion.console.links import Links
from postlion.console.marking import marked
from postlion.console.releasing import release_as_ham
from postlion.console.settings import ConsoleSettings
from postlion.filters.chain import Chain
from postlion.filters.verdict import Verdict
from postlion.gateway.release import Released
from postlion.mail.envelope import Envelope
from postlion.mail.message import Message
from postlion.store.corrections import OPERATOR
from postlion.store.database import Database
from postlion.store.history import History
from postlion.store.models import ModelStore
from postlion.store.quarantine import Quarantine
from postlion.store.shared_models import current_models
from postlion.train.corrections import Teacher
from postlion.train.following import Follower
from postlion.train.rollback import roll_back


class Site:
    def __init__(self, settings: ConsoleSettings) -> None:
        self.settings = settings
        self.database = database = Database(settings, keep_open=True)
        self.accounts = Accounts(database)
        self.history = History(database)
        self.quarantine = Quarantine(database)
        self.copies = Copies(database)
        self.campaigns = Campaigns(settings, self.copies)
        self.links = Links(settings, database)
        # The locks in state_dir keep processes apart, but not the threads of one.
        self._changing_state = threading.Lock()
        self._follower = Follower(settings)

    def warm_up(self) -> None:
        """Load the dictionaries now, so that the first message shown does not wait for them."""
        marked("幵發 pаy", dict.fromkeys(self.read("\n幵發 pаy".encode()).tokens, "spam"))

    def read(self, raw: bytes) -> Message:
        return Message(raw, self.settings.subject_tag)

    def judge(self, raw: bytes) -> Verdict:
        with self._changing_state:
            if self.database.is_shared:  # No gateway may be keeping this state_dir up to date.
                self._follower.catch_up(self.database)
            chain = Chain(self.settings)
        return asyncio.run(chain.judge(Envelope(), raw))

    def teach(self, raw: bytes, is_spam: bool | None) -> None:
        """None takes back whatever was taught."""
        with self._changing_state:
            if is_spam is None:
                Teacher(self.settings).forget([raw])
            else:
                Teacher(self.settings).learn([raw], is_spam)

    def release(self, held_id: str, recipients: Collection[str], user: str = OPERATOR) -> Released:
        with self._changing_state:
            return release_as_ham(self.settings, held_id, recipients, user)

    def models(self) -> ModelStore:
        with self._changing_state:
            return current_models(self.settings)

    def activate(self, version: str) -> None:
        with self._changing_state:
            roll_back(self.settings, version)
