"""The defaults of the settings, in a module that the command line can import at no cost."""

BAND = (50.0, 2500.0)  # hertz
SECONDS = 6  # of a segment
WINDOW_SECONDS = 2  # of a window for a task about events, where no marked event sets it
DECOMPOSITION = "emd"
TRIALS = 30
MORSE = "morse"
PLOTS = 12
