"""What inputs and outputs share: network addresses, and the connection to an MQTT broker."""
