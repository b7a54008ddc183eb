"""For the suite that tests a registry in this process, through a session, and inside a rank."""

import os

import covey

LONG = 60
IN_RANK = "COVEY_TEST_IN_RANK" in os.environ
# Before the fixtures clear the variables that say which rank this is.
ME = covey.init() if IN_RANK else None


def own_segments(registry):
    return [name for name in registry if not name.startswith("covey.")]


def unread(watch):
    """All that a subscription or a repeating trigger has by now."""
    read = watch.get if isinstance(watch, covey.Subscription) else watch.wait
    items = []
    while True:
        try:
            items.append(read(timeout=0))
        except covey.Timeout:
            return items


def brief(subscription):
    return [(event.kind, event.key, event.value) for event in unread(subscription)]
