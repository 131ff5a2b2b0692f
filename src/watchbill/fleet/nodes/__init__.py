"""Other machines: who belongs to the fleet, how they prove it, and what they last said."""
