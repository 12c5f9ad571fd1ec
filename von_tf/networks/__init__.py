"""The networks, as subclassed Keras models. They know nothing of losses or data."""
