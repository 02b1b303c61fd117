"""Motion models. Each moves a hypothesis on, and writes the step's transition and process noise."""
