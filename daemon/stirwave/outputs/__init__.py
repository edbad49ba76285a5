"""Where events go: the terminal, the web page, ZeroMQ and MQTT."""
