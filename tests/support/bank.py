"""Agents that move money, for the tests of events, pauses and journals."""

import kotto
from kotto import Handoff, Pause, Use, use


class Bank:
    """Look after the accounts. `log` stands for the outside world, and outlasts an instance."""

    paid: Use[int] = 0

    def __init__(self, log=None, inside=lambda name: None):
        self.log = [] if log is None else log
        self.inside = inside

    def _did(self, name, *what):
        self.log.append((name, *what))
        self.inside(name)

    @use(read_only=True)
    def balance(self, account: str) -> int:
        self._did("balance", account)
        return 100

    @use
    def charge(self, cents: int) -> str:
        self._did("charge", cents)
        self.paid -= cents
        return "charged"

    @use(confirm=True)
    def refund(self, cents: int, dry_run: bool = False) -> str:
        self._did("refund", cents)
        self.paid += cents
        return "refunded"

    @use
    def ask_customer(self, question: str) -> str:
        raise Pause

    @use(idempotent=True)
    def consult(self, question: str) -> str:
        return kotto.gen(str, question, using=[Bank(self.log, self.inside)])

    @use
    def consult_once(self, question: str) -> str:
        return kotto.gen(str, question, using=[Bank(self.log)])

    @use(idempotent=True)
    def to_vault(self) -> None:
        raise Handoff(Vault(self.log), kotto.Instruction("Count twice."))

    @use
    def to_vault_once(self) -> None:
        raise Handoff(Vault(self.log))


class Vault:
    """Guard the vault."""

    opened: Use[int] = 0

    def __init__(self, log):
        self.log = log

    @use
    def unlock(self) -> None:
        self.opened += 1

    @use(confirm=True)
    def withdraw(self, bars: int) -> int:
        self.log.append(("withdraw", bars))
        return self.opened


def wait_for_manager(name, arguments):
    raise Pause


def results(history):
    return [(message.name, message.text) for message in history if message.role == "tool"]
