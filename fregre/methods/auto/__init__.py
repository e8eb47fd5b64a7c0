"""The learners of `fregre_auto`: kernel models, their average, and the screen before it."""
