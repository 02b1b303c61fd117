"""Where `track` sends its fixes: an autopilot, a GPS program, an MQTT broker."""
