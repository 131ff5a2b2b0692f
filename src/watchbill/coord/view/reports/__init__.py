"""What the view says about itself: brief, context, preflight and audit."""
