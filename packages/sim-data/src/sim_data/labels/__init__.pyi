from .guess import Gaussians as Gaussians
from .samples import density_points as density_points
