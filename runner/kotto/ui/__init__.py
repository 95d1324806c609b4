"""Front ends: `app` serves a journal's chats over AG-UI and Vercel's AI stream."""

from kotto.ui._app import App, app
from kotto.ui._threads import Session

__all__ = ["App", "Session", "app"]
