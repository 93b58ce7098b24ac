"""The service: configuration, commands, the engine, monitors, training, state and the web page."""
