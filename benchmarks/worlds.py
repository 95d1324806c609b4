"""Small agents for the multi-step tasks. Each keeps all that can change in `state`."""

from typing import Any, Literal

from kotto import Feedback, use


class World:
    state: dict[str, Any]

    def known(self, key: str) -> str:
        """The key of `state` that a name stands for, whatever its case."""
        if key.lower() not in self.state:
            raise Feedback(f"There is no {key!r}. There are: {', '.join(self.state)}.")
        return key.lower()


class Bank(World):
    def __init__(self) -> None:
        self.state = {"checking": 500, "savings": 1200, "travel": 80}

    @use
    def balance(self, account: str) -> int:
        """How many dollars an account holds."""
        return int(self.state[self.known(account)])

    @use
    def deposit(self, account: str, amount: int) -> None:
        """Pay dollars into an account."""
        self.state[self.known(account)] += amount

    @use
    def withdraw(self, account: str, amount: int) -> None:
        """Take dollars out of an account."""
        self.state[self.known(account)] -= amount

    @use
    def open_account(self, name: str) -> None:
        """Open a new, empty account."""
        self.state.setdefault(name.lower(), 0)


class Home(World):
    def __init__(self) -> None:
        self.state = {"kitchen": False, "hall": True, "bedroom": False, "heat": 17, "locked": False}

    @use
    def switch_light(self, room: Literal["kitchen", "hall", "bedroom"], on: bool) -> None:
        """Turn a room's light on or off."""
        self.state[room] = on

    @use
    def set_thermostat(self, degrees: int) -> None:
        """Set the thermostat."""
        self.state["heat"] = degrees

    @use
    def read_thermostat(self) -> int:
        """The degrees that the thermostat is set to."""
        return int(self.state["heat"])

    @use
    def lock_door(self) -> None:
        """Lock the front door."""
        self.state["locked"] = True


class Files(World):
    def __init__(self) -> None:
        self.state = {"notes.txt": "Call the plumber", "old.log": "ok", "draft.md": "Chapter one"}

    @use
    def read_file(self, path: str) -> str:
        """The text of a file."""
        return str(self.state[self.known(path)])

    @use
    def write_file(self, path: str, text: str) -> None:
        """Create or replace a file."""
        self.state[path] = text

    @use
    def delete_file(self, path: str) -> None:
        """Delete a file."""
        del self.state[self.known(path)]

    @use
    def rename_file(self, path: str, new_path: str) -> None:
        """Give a file another name."""
        self.state[new_path] = self.state.pop(self.known(path))


class Tickets(World):
    def __init__(self) -> None:
        self.state = {}

    @use
    def find_ticket(self, keyword: str) -> int:
        """The number of the ticket that is about a keyword."""
        for word, number in {"printer": 41, "login": 57, "invoice": 63}.items():
            if word in keyword.lower():
                return number
        raise Feedback("No ticket is about that.")

    @use
    def assign(self, ticket: int, person: str) -> None:
        """Give a ticket to a person."""
        self.state[f"{ticket} owner"] = person.lower()

    @use
    def set_priority(self, ticket: int, priority: Literal["low", "normal", "high"]) -> None:
        """Set a ticket's priority."""
        self.state[f"{ticket} priority"] = priority

    @use
    def close(self, ticket: int) -> None:
        """Close a ticket."""
        self.state[f"{ticket} closed"] = True


class Shop(World):
    def __init__(self) -> None:
        self.state = {}

    @use
    def add_to_cart(self, product: Literal["tea", "rice", "soap", "honey"], quantity: int) -> None:
        """Put a product into the cart."""
        self.state[product] = self.state.get(product, 0) + quantity

    @use
    def current_coupon(self) -> str:
        """The code of today's coupon."""
        return "SPRING15"

    @use
    def apply_coupon(self, code: str) -> None:
        """Apply a coupon to the cart."""
        self.state["coupon"] = code

    @use
    def check_out(self) -> str:
        """Order what is in the cart."""
        self.state["ordered"] = sorted(self.state.keys() - {"ordered"})
        return "Order 7 is placed."


class Player(World):
    def __init__(self) -> None:
        self.state = {"queue": [], "volume": 30, "playing": False}

    @use
    def queue_song(self, title: str) -> None:
        """Add a song to the queue."""
        self.state["queue"] = [*self.state["queue"], title.lower()]

    @use
    def set_volume(self, percent: int) -> None:
        """Set the volume."""
        self.state["volume"] = percent

    @use
    def favourite_song(self, person: str) -> str:
        """The title of a person's favourite song."""
        return "Blue Harbour"

    @use
    def play(self) -> None:
        """Start playing."""
        self.state["playing"] = True


class Office(World):
    def __init__(self) -> None:
        self.state = {}

    @use
    def phone_number(self, name: str) -> str:
        """Look up a colleague's phone number."""
        return "555-0142" if "omar" in name.lower() else "555-0177"

    @use
    def dial(self, number: str) -> str:
        """Ring a phone number."""
        self.state[number] = self.state.get(number, 0) + 1
        return "ringing"

    @use
    def book_room(self, room: Literal["small", "large"], hour: int) -> None:
        """Book a meeting room at an hour of the day."""
        self.state[f"{room} {hour}"] = True

    @use
    def order_coffee(self, cups: int) -> None:
        """Order coffee."""
        self.state["cups"] = self.state.get("cups", 0) + cups


class Servers(World):
    def __init__(self) -> None:
        self.state = {"web": "up", "db": "up", "cache": "down", "mail": "up"}

    @use
    def start(self, service: str) -> None:
        """Start a service."""
        self.state[self.known(service)] = "up"

    @use
    def stop(self, service: str) -> None:
        """Stop a service."""
        self.state[self.known(service)] = "down"

    @use
    def busiest(self) -> str:
        """The name of the service that uses the most memory."""
        return "mail"

    @use
    def deploy(self, version: str) -> bool:
        """Deploy a version of the site."""
        self.state["version"] = version
        return True
