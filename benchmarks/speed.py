"""The whole table of speed and memory ratios. Run it with nothing else on the machine."""

from itertools import chain

import explainers
import fits
import pls
import sizes
import smooth_speed
from timing import print_rows

if __name__ == "__main__":
    print_rows(chain(fits.rows(), pls.rows(), smooth_speed.rows(), explainers.rows(), sizes.rows()))
