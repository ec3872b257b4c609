from .absorption import infrared as infrared
from .maximum_entropy import burg as burg
from .peaks import fit_peaks as fit_peaks
from .plots import plot_spectrum as plot_spectrum
from .reports import format_peaks as format_peaks
from .spectrum import to_absorbance as to_absorbance
from .writing import write_peaks as write_peaks
from .writing import write_spectrum as write_spectrum
