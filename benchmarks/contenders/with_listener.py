"""kotto with a listener, which also makes it ask for every reply as a stream."""

from ledger import Ledger

from kotto import Listener

heard = []
agent = [Ledger(), Listener(heard.append)]
