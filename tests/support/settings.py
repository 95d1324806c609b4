from kotto._host import preferences


def store_settings(settings):
    """Make these the only stored settings."""
    preferences.path().unlink(missing_ok=True)
    for name, value in settings.items():
        preferences.change(name, value)
