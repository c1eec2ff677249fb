"""What a channel can measure. The reader finds these, and the settings can override them."""

CHANNEL_ROLES = ("Ua", "Ub", "Uc", "Ia", "Ib", "Ic", "U0", "I0", "Uab", "Ubc", "Uca")
