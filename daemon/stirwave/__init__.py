"""Real-time Wi-Fi sensing from Intel 5300 CSI."""
