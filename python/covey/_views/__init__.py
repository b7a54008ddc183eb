"""How covey's objects look in notebooks, terminals and plots. Nothing here loads until shown."""

# How long a view waits for each of the head's answers, before it shows what it has.
PATIENCE_SECONDS = 3.0
