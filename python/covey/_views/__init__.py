"""How covey's objects look in notebooks, terminals and plots. Nothing here loads until shown."""
