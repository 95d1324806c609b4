"""Small agents for the tasks whose next call depends on a result.

Each is made with the one fact that its look-up reveals, and keeps what was done in `state`.
"""

from typing import Any, Literal

from kotto import Exit, use


class Branching:
    def __init__(self, fact: Any, wanted: str | None) -> None:
        self.fact = fact
        self.right_state = {wanted: 1} if wanted else {}
        self.state: dict[str, Any] = {}

    def did(self, *action: object) -> None:
        """Count an action. A wrong or repeated one cannot be undone, so it ends the task."""
        key = " ".join(map(str, action)).lower()
        self.state[key] = self.state.get(key, 0) + 1
        if self.state != self.right_state:
            raise Exit


class Library(Branching):
    @use
    def book_status(self, title: str) -> Literal["on the shelf", "on loan"]:
        """Where a book is now."""
        return self.fact

    @use
    def days_overdue(self, member: str) -> int:
        """How many days late a member's loan is."""
        return self.fact

    @use
    def borrow(self, title: str) -> None:
        """Borrow a book that is on the shelf."""
        self.did("borrow", title)

    @use
    def reserve(self, title: str) -> None:
        """Join the waiting list for a book that is on loan."""
        self.did("reserve", title)

    @use
    def send_reminder(self, member: str) -> None:
        """Remind a member to bring a book back."""
        self.did("remind", member)


class Greenhouse(Branching):
    @use
    def soil(self, bed: int) -> Literal["dry", "moist"]:
        """The state of a bed's soil."""
        return self.fact

    @use
    def temperature(self) -> int:
        """The air temperature, in degrees."""
        return self.fact

    @use
    def water(self, bed: int) -> None:
        """Water a bed."""
        self.did("water", bed)

    @use
    def open_vents(self) -> None:
        """Open the roof vents."""
        self.did("vents")

    @use
    def start_heater(self) -> None:
        """Start the heater."""
        self.did("heater")


class Builds(Branching):
    @use
    def checks(self, pull_request: int) -> Literal["passed", "failed"]:
        """The outcome of a pull request's checks."""
        return self.fact

    @use
    def author(self, pull_request: int) -> str:
        """The user name of a pull request's author."""
        return self.fact

    @use
    def merge(self, pull_request: int) -> None:
        """Merge a pull request."""
        self.did("merge", pull_request)

    @use
    def rerun_checks(self, pull_request: int) -> None:
        """Run a pull request's checks again."""
        self.did("rerun", pull_request)

    @use
    def request_review(self, pull_request: int, reviewer: str) -> None:
        """Ask someone to review a pull request."""
        self.did("review", pull_request, reviewer)


class Travel(Branching):
    @use
    def free_seats(self, train: str) -> int:
        """How many seats are left on a train."""
        return self.fact

    @use
    def flight_status(self, flight: str) -> dict[str, str]:
        """The latest news of a flight."""
        return {"flight": flight, "status": self.fact}

    @use
    def book_train(self, train: str) -> None:
        """Book a seat on a train."""
        self.did("train", train)

    @use
    def book_hotel(self, city: str) -> None:
        """Book a hotel room for tonight."""
        self.did("hotel", city)

    @use
    def check_in(self, flight: str) -> None:
        """Check in for a flight."""
        self.did("check in", flight)


class Accounts(Branching):
    @use
    def invoice(self, number: int) -> dict[str, Any]:
        """Look an invoice up."""
        return {"number": number, "paid": self.fact}

    @use
    def is_locked(self, user: str) -> bool:
        """Whether a user's account is locked."""
        return self.fact

    @use
    def send_receipt(self, number: int) -> None:
        """Send the receipt for a paid invoice."""
        self.did("receipt", number)

    @use
    def chase_payment(self, number: int) -> None:
        """Ask the customer to pay an unpaid invoice."""
        self.did("chase", number)

    @use
    def unlock(self, user: str) -> None:
        """Unlock a user's account."""
        self.did("unlock", user)


class Orders(Branching):
    @use
    def find_order(self, order: int) -> dict[str, Any]:
        """Look an order up."""
        return {"id": order, "status": self.fact}

    @use
    def stock(self, product: str) -> int:
        """How many of a product are in stock."""
        return self.fact

    @use
    def cancel_order(self, order: int) -> None:
        """Cancel an order that has not shipped."""
        self.did("cancel", order)

    @use
    def start_return(self, order: int) -> None:
        """Start the return of an order that has shipped."""
        self.did("return", order)

    @use
    def restock(self, product: str, quantity: int) -> None:
        """Buy more of a product."""
        self.did("restock", product, quantity)


class Operations(Branching):
    @use
    def health(self, service: str) -> Literal["up", "down"]:
        """Whether a service is running."""
        return self.fact

    @use
    def disk_use(self) -> int:
        """How full the disk is, in percent."""
        return self.fact

    @use
    def restart(self, service: str) -> None:
        """Restart a service."""
        self.did("restart", service)

    @use
    def delete_logs(self) -> None:
        """Delete old log files."""
        self.did("delete logs")

    @use
    def start_backup(self) -> None:
        """Start a backup."""
        self.did("backup")


class Clinic(Branching):
    @use
    def is_free(self, day: str) -> bool:
        """Whether the dentist has time on a day."""
        return self.fact

    @use
    def patient(self, name: str) -> dict[str, str]:
        """A patient's record."""
        return {"name": name, "prefers": self.fact}

    @use
    def book(self, day: str) -> None:
        """Book an appointment."""
        self.did("book", day)

    @use
    def send_email(self, name: str) -> None:
        """Remind a patient by email."""
        self.did("email", name)

    @use
    def send_sms(self, name: str) -> None:
        """Remind a patient by text message."""
        self.did("sms", name)
